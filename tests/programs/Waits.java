import java.io.IOException;
import java.io.UncheckedIOException;

/** Blocks a thread named "reader" until standard input ends. */
public class Waits extends Thread {
    static void readInput() throws IOException {
        System.in.read();
    }

    @Override
    public void run() {
        try {
            readInput();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public static void main(String[] arguments) {
        Thread reader = new Waits();
        reader.setName("reader");
        reader.start();
    }
}
