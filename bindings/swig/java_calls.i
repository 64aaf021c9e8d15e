/* What Java's calls of a program need beyond rondel.h. */

%{
/* An rd_poll_function. An exception that it meets stays pending, and stops the call too. */
static int64_t is_interrupted(void* machine) {
  JavaVM* const vm = machine;
  JNIEnv* env = NULL;
  if ((*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_8) != JNI_OK) return 0;
  if ((*env)->ExceptionCheck(env) || (*env)->PushLocalFrame(env, 2) != JNI_OK) return 1;
  const jclass type = (*env)->FindClass(env, "java/lang/Thread");
  const jmethodID current =
      type ? (*env)->GetStaticMethodID(env, type, "currentThread", "()Ljava/lang/Thread;") : NULL;
  const jmethodID ask = current ? (*env)->GetMethodID(env, type, "isInterrupted", "()Z") : NULL;
  const jobject thread = ask ? (*env)->CallStaticObjectMethod(env, type, current) : NULL;
  const int answer = (*env)->ExceptionCheck(env) || (*env)->CallBooleanMethod(env, thread, ask);
  const int has_thrown = (*env)->ExceptionCheck(env);
  (*env)->PopLocalFrame(env, NULL);
  return answer || has_thrown;
}
%}

%inline %{
static rd_canceller interruptible_canceller(JNIEnv* env, rd_error* error) {
  JavaVM* vm = NULL;
  (*env)->GetJavaVM(env, &vm);
  return rd_canceller_create(is_interrupted, vm, error);
}

/* `arrays` is in native memory, which spares each run its copies. It has the inputs, the outputs,
 * and the outputs again as they are expected. Returns the first whose shape has come out otherwise,
 * or -1. */
static int64_t run_arrays(rd_program program, rd_canceller canceller, void* arrays,
                          int64_t input_count, int64_t output_count, rd_error* error) {
  rd_array* const outputs = (rd_array*)arrays + input_count;
  if (rd_program_run_until(program, canceller, arrays, input_count, outputs, output_count, error)) {
    return -1;
  }
  for (int64_t i = 0; i < output_count; ++i) {
    const rd_spec* got = &outputs[i].spec;
    const rd_spec* expected = &outputs[output_count + i].spec;
    if (got->rank != expected->rank) return i;
    if (memcmp(got->shape, expected->shape, got->rank * sizeof(rd_dim)) != 0) return i;
  }
  return -1;
}

/* With the options that the bytes hold. */
static rd_program from_bytes_as_sent(void* data, int64_t bytes, rd_error* error) {
  return rd_program_from_bytes(data, bytes, NULL, error);
}
%}
