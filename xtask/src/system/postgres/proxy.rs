//! A proxy on loopback that breaks each connection, at a point that a seed chooses.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::checkout::Result;

const COMMIT: &[u8] = b"Q\0\0\0\x0bCOMMIT\0";

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Both sides are cut off after some bytes from the client.
    Cut,
    /// The client is cut off as it commits. The server gets the commit at once, when the client is back, or never.
    LostAnswer,
    LateCommit,
    OpenTransaction,
    /// The server gets the commit, and the client hears nothing more.
    Silence,
    None,
}

#[derive(Default)]
struct State {
    /// How many connections have met their fault.
    faults: AtomicUsize,
    /// While this holds, it passes nothing on.
    is_closed: AtomicBool,
    is_over: AtomicBool,
    /// The connections that one side still takes for open.
    abandoned: Mutex<Vec<TcpStream>>,
}

pub struct Proxy {
    pub address: String,
    state: Arc<State>,
}

impl State {
    fn carry(
        &self,
        mut client: TcpStream,
        port: u16,
        fault: Fault,
        mut rng: fastrand::Rng,
    ) -> io::Result<()> {
        let (mut server, is_mute) =
            (TcpStream::connect(("127.0.0.1", port))?, Arc::new(AtomicBool::new(false)));
        [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let (mut from, mut to, mutes) = (server.try_clone()?, client.try_clone()?, is_mute.clone());
        thread::spawn(move || {
            let mut block = [0; 1 << 14];
            while let Ok(length @ 1..) = from.read(&mut block)
                && (mutes.load(Relaxed) || to.write_all(&block[..length]).is_ok())
            {}
            let _ = (!mutes.load(Relaxed)).then(|| to.shutdown(Shutdown::Both));
        });
        let (mut bytes, mut commits) = (2_f64.powf(4.0 + 10.0 * rng.f64()) as usize, rng.usize(1..3));
        let mut block = [0; 1 << 14];
        while let Ok(length @ 1..) = client.read(&mut block)
            && !self.is_closed.load(Relaxed)
        {
            commits = commits.saturating_sub(usize::from(block[..length] == *COMMIT));
            if fault == Fault::Cut && length >= bytes {
                server.write_all(&block[..bytes])?;
                self.faults.fetch_add(1, Relaxed);
                break;
            } else if commits == 0 && !matches!(fault, Fault::Cut | Fault::None) {
                is_mute.store(true, Relaxed);
                return self.spoil_commit([client, server], fault);
            }
            bytes = bytes.saturating_sub(length);
            server.write_all(&block[..length])?;
        }
        client.shutdown(Shutdown::Both).and(server.shutdown(Shutdown::Both))
    }

    fn spoil_commit(&self, [client, mut server]: [TcpStream; 2], fault: Fault) -> io::Result<()> {
        self.faults.fetch_add(1, Relaxed);
        if fault != Fault::Silence {
            client.shutdown(Shutdown::Both)?;
        }
        if fault == Fault::LateCommit {
            thread::sleep(Duration::from_millis(700));
        }
        if fault != Fault::OpenTransaction {
            server.write_all(COMMIT)?;
        }
        self.abandoned
            .lock()
            .into_iter()
            .for_each(|mut all| all.extend([&client, &server].into_iter().flat_map(TcpStream::try_clone)));
        Ok(())
    }
}

impl Proxy {
    /// To the server on `port`. Its connections meet the `faults` in turn, and then none.
    pub fn start(port: u16, faults: Vec<Fault>, seed: u64) -> Result<Self> {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(State::default()));
        let proxy = Self { address: listener.local_addr()?.to_string(), state: state.clone() };
        let mut rng = fastrand::Rng::with_seed(seed);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.is_over.load(Relaxed)) {
                let fault = faults.get(state.faults.load(Relaxed)).copied().unwrap_or(Fault::None);
                let (state, rng) = (state.clone(), rng.fork());
                thread::spawn(move || state.carry(client, port, fault, rng));
            }
        });
        Ok(proxy)
    }

    pub fn faults(&self) -> usize {
        self.state.faults.load(Relaxed)
    }

    pub fn close(&self, is_closed: bool) {
        self.state.is_closed.store(is_closed, Relaxed);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_over.store(true, Relaxed);
        let _ = TcpStream::connect(&self.address);
    }
}
