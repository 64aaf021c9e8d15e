{
  global: rd_*;
  local: *;
};
