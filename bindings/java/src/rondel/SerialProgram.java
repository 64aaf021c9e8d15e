package rondel;

import java.io.IOException;
import java.io.InvalidObjectException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;

/**
 * What a stream holds in place of a {@link Program}: a count, and that many bytes. They go through
 * native memory in pieces, so a program may be larger than any array.
 */
final class SerialProgram implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int PIECE_BYTES = 1 << 16;

  private transient Program program;

  SerialProgram(Program program) {
    this.program = program;
  }

  private void writeObject(ObjectOutputStream out) throws IOException {
    out.defaultWriteObject();
    try (Scope scope = new Scope()) {
      long[] size = new long[1];
      long address = Native.rd_program_to_bytes(scope, program, size);
      out.writeLong(size[0]);
      byte[] piece = new byte[PIECE_BYTES];
      for (long done = 0; done < size[0]; done += piece.length) {
        int count = (int) Math.min(piece.length, size[0] - done);
        Native.copy_to_array(piece, address + done, count);
        out.write(piece, 0, count);
      }
    }
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    long size = in.readLong();
    try (Staging staging = new Staging()) {
      long address = staging.allocate(size);
      byte[] piece = new byte[PIECE_BYTES];
      for (long done = 0; done < size; done += piece.length) {
        int count = (int) Math.min(piece.length, size - done);
        in.readFully(piece, 0, count);
        Native.copy_from_array(address + done, piece, count);
      }
      program = Program.adopt(Native.from_bytes_as_sent(address, size));
    } catch (RondelException failure) {
      throw (IOException) new InvalidObjectException(failure.getMessage()).initCause(failure);
    }
  }

  private Object readResolve() {
    return program;
  }
}
