//! The waits of Rust's standard library. It takes the same argument as wait_kinds.c, and prints the same lines.
use std::hint::black_box;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

#[no_mangle]
static CONFIG_LOCK: Mutex<()> = Mutex::new(());
#[no_mangle]
static INDEX_LOCK: RwLock<()> = RwLock::new(());
#[no_mangle]
static QUEUE_READY: Condvar = Condvar::new();
static IS_QUEUED: Mutex<bool> = Mutex::new(false);

/// `black_box` prevents a tail call, so that the function stays on the stack.
macro_rules! wait {
    ($name:ident($($argument:ident: $type:ty),*) $body:expr) => {
        #[no_mangle]
        #[inline(never)]
        fn $name($($argument: $type),*) {
            drop($body);
            black_box(0);
        }
    };
}

wait!(wait_timer(time: Duration) Some(thread::sleep(time)).map(Box::new));
wait!(wait_mutex() CONFIG_LOCK.lock());
wait!(wait_rwlock() INDEX_LOCK.read());
wait!(wait_condition() QUEUE_READY.wait_while(IS_QUEUED.lock().unwrap(), |is_queued| !*is_queued));
wait!(wait_channel(receiver: mpsc::Receiver<String>) receiver.recv());
wait!(wait_tcp(stream: &TcpStream) { stream }.read(&mut [0]));
wait!(wait_child(child: &mut Child) child.wait());
wait!(wait_thread(other: JoinHandle<()>) other.join());

#[no_mangle]
#[inline(never)]
fn measure(call: Box<dyn FnOnce()>, started: mpsc::Sender<Instant>) -> Duration {
    started.send(Instant::now()).unwrap();
    let began = Instant::now();
    call();
    began.elapsed()
}

fn main() {
    let duration = Duration::from_millis(std::env::args().nth(1).map_or(0, |text| text.parse().unwrap()));
    let timer = if duration.is_zero() { Duration::from_secs(3600) } else { duration };
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let childs_input = child.stdin.take();
    let guards = (CONFIG_LOCK.lock(), INDEX_LOCK.write());
    let (sender, receiver) = mpsc::channel();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let client = TcpStream::connect(address).unwrap();
    let server = listener.accept();
    let joined = thread::spawn(|| drop(INDEX_LOCK.read()));

    let mut waits = vec![];
    let mut add = |function: &'static str, kind: &str, object: &str, call: Box<dyn FnOnce() + Send>| {
        println!("expect\t{function}\t{kind}\t{object}");
        let (started, start) = mpsc::channel();
        let handle = thread::Builder::new().name(function.into()).spawn(move || measure(call, started)).unwrap();
        waits.push((function, handle, start.recv().unwrap()));
    };
    add("wait_timer", "timer", "", Box::new(move || wait_timer(timer)));
    add("wait_mutex", "futex", "CONFIG_LOCK", Box::new(wait_mutex));
    add("wait_rwlock", "futex", "INDEX_LOCK", Box::new(wait_rwlock));
    add("wait_condition", "futex", "QUEUE_READY", Box::new(wait_condition));
    add("wait_channel", "futex", "", Box::new(move || wait_channel(receiver)));
    add("wait_tcp", "socket", &format!("tcp {address}"), Box::new(move || wait_tcp(&client)));
    add("wait_child", "child", "", Box::new(move || wait_child(&mut child)));
    add("wait_thread", "thread", "", Box::new(move || wait_thread(joined)));
    println!("ready");
    if duration.is_zero() {
        std::io::stdin().read_line(&mut String::new()).unwrap();
    } else {
        thread::sleep(duration);
    }

    drop((guards, sender, server, childs_input));
    *IS_QUEUED.lock().unwrap() = true;
    QUEUE_READY.notify_one();
    waits.rotate_left(1);
    for (function, handle, began) in waits {
        let is_endless = duration.is_zero() && function == "wait_timer";
        let waited = if is_endless { began.elapsed() } else { handle.join().unwrap() };
        println!("waited\t{function}\t{}", waited.as_nanos());
    }
}
