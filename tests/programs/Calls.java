import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/**
 * Calls MILLISECONDS: runs four phases in turn until it has used that much CPU time. Each function has one caller,
 * and the tests find its line by the comment on it. At the end, it prints each phase's CPU time as JSON.
 */
public class Calls {
    static final long[] FROM = new long[4096], TO = new long[4096];
    static final LongUnaryOperator[] STEPS = {x -> x * 3 + 1, x -> x * 5 + 2, x -> x * 7 + 3};
    static long sink;

    static long inner(long x) {
        for (int i = 0; i < 2000; i++) x = x * 6364136223846793005L + (x >>> 7); // inner
        return x;
    }

    static long middle(long x) {
        x ^= 5;
        return inner(x) + 1; // middle
    }

    static void chain() {
        for (int i = 0; i < 300; i++) sink = middle(sink); // chain
    }

    static void virtual() {
        for (int i = 0; i < 100000; i++) sink = STEPS[i % 3].applyAsLong(sink);
    }

    static void copy() {
        for (int i = 0; i < 1000; i++) System.arraycopy(FROM, i & 7, TO, 0, 4000);
    }

    static void compress() {
        Deflater deflater = new Deflater();
        deflater.setInput(new byte[200000]);
        deflater.finish();
        sink += deflater.deflate(new byte[9999]);
        deflater.end();
    }

    public static void main(String[] arguments) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long[] spent = new long[4];
        System.err.println("started");
        for (long total = 0, turn = 0; total < Long.parseLong(arguments[0]) * 1000000; turn++) {
            int phase = (int) ((turn * 0x9e3779b97f4a7c15L) >>> 62);
            long start = clock.getCurrentThreadCpuTime();
            switch (phase) {
                case 0 -> chain(); // main
                case 1 -> virtual();
                case 2 -> copy();
                default -> compress();
            }
            long used = clock.getCurrentThreadCpuTime() - start;
            spent[phase] += used;
            total += used;
        }
        System.out.printf("{\"chain\": %d, \"virtual\": %d, \"copy\": %d, \"compress\": %d}%n", spent[0], spent[1], spent[2], spent[3]);
    }
}
