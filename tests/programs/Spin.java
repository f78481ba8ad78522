/** Prints a line once its busy method has been compiled, and stays in that method for a minute. */
public class Spin {
    static long work(long seed) {
        for (int i = 0; i < 100000; i++) seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    public static void main(String[] arguments) {
        long value = 1;
        for (int i = 0; i < 3000; i++) value = work(value);
        System.out.println(value);
        for (long end = System.nanoTime() + 60_000_000_000L; System.nanoTime() < end;) value = work(value);
        System.out.println(value);
    }
}
