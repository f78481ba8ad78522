mod shapes {
    #[inline(never)]
    pub fn measure(turns: u64) -> u64 {
        (0..turns).fold(0, |sum, turn| std::hint::black_box(sum ^ turn))
    }
}

fn main() {
    std::hint::black_box(shapes::measure(100_000_000));
}
