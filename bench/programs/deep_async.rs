// Futures that hold buffers, as servers' do. A debug build copies them on the stack at each level.
// Three quarters of the time is below heavy, and one quarter below light.
use std::future::Future;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Waker};

async fn compute(turns: u64) -> u64 {
    let buffer = [1u8; 16384];
    std::future::ready(()).await;
    (0..turns).fold(0, |sum, i| black_box(sum + buffer[i as usize % buffer.len()] as u64))
}

async fn decode(turns: u64) -> u64 {
    compute(turns).await + 1
}

async fn handle(turns: u64) -> u64 {
    decode(turns).await + 1
}

async fn route(turns: u64) -> u64 {
    handle(turns).await + 1
}

fn block_on(future: impl Future<Output = u64>) -> bool {
    pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

fn heavy() -> bool {
    block_on(route(900_000))
}

fn light() -> bool {
    block_on(route(300_000))
}

fn main() {
    for _ in 0..120 {
        black_box((heavy(), light()));
    }
}
