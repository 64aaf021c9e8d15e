{
  global: Java_*; JNI_On*;
  local: *;
};
