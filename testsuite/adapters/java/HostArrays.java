package adapter;

import static java.util.stream.Collectors.joining;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import rondel.DType;
import rondel.HostTensor;

/** The protocol's arrays, as Java's primitive arrays. */
final class HostArrays {
  private HostArrays() {}

  static HostTensor parse(DType dtype, List<?> sizes, String base64) {
    long[] shape = sizes.stream().mapToLong(Long.class::cast).toArray();
    ByteBuffer bytes = ByteBuffer.wrap(Base64.getDecoder().decode(base64));
    HostTensor buffer = HostTensor.of(dtype, bytes.order(ByteOrder.LITTLE_ENDIAN), shape);
    HostTensor array =
        switch (dtype) {
          case BOOL -> HostTensor.of(buffer.booleans(), shape);
          case INT8, UINT8 -> HostTensor.of(buffer.bytes(), shape);
          case INT16, UINT16, FLOAT16, BFLOAT16 -> HostTensor.of(buffer.shorts(), shape);
          case INT32, UINT32 -> HostTensor.of(buffer.ints(), shape);
          case INT64, UINT64 -> HostTensor.of(buffer.longs(), shape);
          case FLOAT32 -> HostTensor.of(buffer.floats(), shape);
          case FLOAT64 -> HostTensor.of(buffer.doubles(), shape);
        };
    return array.as(dtype);
  }

  static String show(HostTensor array) {
    String sizes = Arrays.stream(array.shape()).mapToObj(Long::toString).collect(joining(" "));
    String data = Base64.getEncoder().encodeToString(array.toByteBuffer().array());
    return "(array " + array.dtype() + " (" + sizes + ") \"" + data + "\")";
  }

  static void scribble(HostTensor array) {
    switch (array.dtype()) {
      case BOOL -> Arrays.fill(array.booleans(), false);
      case INT8, UINT8 -> Arrays.fill(array.bytes(), (byte) 0);
      case INT16, UINT16, FLOAT16, BFLOAT16 -> Arrays.fill(array.shorts(), (short) 0);
      case INT32, UINT32 -> Arrays.fill(array.ints(), 0);
      case INT64, UINT64 -> Arrays.fill(array.longs(), 0);
      case FLOAT32 -> Arrays.fill(array.floats(), 0);
      case FLOAT64 -> Arrays.fill(array.doubles(), 0);
    }
  }

  static Object number(HostTensor array) {
    return switch (array.dtype()) {
      case BOOL -> array.booleans()[0];
      case INT64 -> array.longs()[0];
      default -> (double) array.floats()[0];
    };
  }
}
