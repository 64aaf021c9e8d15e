package rondel;

import static java.util.Objects.requireNonNull;

/** Where a tensor lives. */
public final class Device {
  /** The device named "cpu". */
  public static final Device CPU = new Device(0);

  final long number;

  Device(long number) {
    this.number = number;
  }

  /** Reads a name such as "cpu" or "cpu:1". */
  public static Device of(String name) {
    long[] number = new long[1];
    Native.rd_device_parse(requireNonNull(name, "the device's name is null"), number);
    return new Device(number[0]);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Device device && device.number == number;
  }

  @Override
  public int hashCode() {
    return Long.hashCode(number);
  }

  /** Returns the device's name. */
  @Override
  public String toString() {
    return Native.rd_device_name(number);
  }
}
