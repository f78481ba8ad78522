/** Each method is called only by the one before it in the alphabet. Run it with inlining turned off. */
public class Callers {
    static long d(long x) {
        for (int i = 0; i < 2000; i++)
            x = x * 31 + (x >>> 7);
        return x;
    }

    static long c(long x) { return d(x) + 1; }

    static long b(long x) { return c(x) + 1; }

    static long a(long x) { return b(x) + b(x + 1); }

    public static void main(String[] arguments) {
        long x = 1;
        for (int i = 0; i < 150000; i++)
            x = a(x);
        System.out.println(x);
    }
}
