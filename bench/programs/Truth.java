import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.HashMap;
import java.util.Random;
import java.util.StringJoiner;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/**
 * Truth MILLISECONDS: runs six kinds of code in random order until it has used that much CPU time, and prints each
 * phase's CPU time as JSON. No two phases share a callee.
 */
public class Truth {
    static final String[] PHASES = {"recursive", "virtual", "inlined", "copy", "compress", "allocate"};
    static final LongUnaryOperator[] STEPS = {x -> x * 3 + 1, x -> x * 5 + 2, x -> x * 7 + 3};
    static final long[] FROM = new long[4096], TO = new long[4096];
    static long sink;

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static long square(long x) {
        return x * x + 1;
    }

    static void recursive() {
        sink += fibonacci(27);
    }

    static void virtual() {
        for (int i = 0; i < 300000; i++) sink = STEPS[i % 3].applyAsLong(sink);
    }

    static void inlined() {
        for (int i = 0; i < 300000; i++) sink = square(square(square(square(sink))));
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

    static void allocate() {
        HashMap<String, Integer> numbers = new HashMap<>();
        for (int i = 0; i < 15000; i++) numbers.put("k" + i, i);
        sink += numbers.size();
    }

    public static void main(String[] arguments) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        Random random = new Random(1);
        long[] spent = new long[PHASES.length];
        for (long total = 0; total < Long.parseLong(arguments[0]) * 1000000; ) {
            int phase = random.nextInt(PHASES.length);
            long start = clock.getCurrentThreadCpuTime();
            switch (phase) {
                case 0 -> recursive();
                case 1 -> virtual();
                case 2 -> inlined();
                case 3 -> copy();
                case 4 -> compress();
                default -> allocate();
            }
            long used = clock.getCurrentThreadCpuTime() - start;
            spent[phase] += used;
            total += used;
        }
        StringJoiner json = new StringJoiner(", ", "{", "}");
        for (int phase = 0; phase < PHASES.length; phase++) json.add("\"" + PHASES[phase] + "\": " + spent[phase]);
        System.out.println(json);
    }
}
