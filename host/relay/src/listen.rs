//! Answers a container's lookups, and passes its connections on to Haft.
//!
//! No lookup leaves the container, so none can carry data out. Each name gets an address of its own
//! on loopback. So a connection's address tells which name it is for,
//! and a program needs no proxy setting.

use std::{
    collections::HashMap,
    io::{self, Read, Write},
    net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket},
    os::fd::OwnedFd,
    sync::{
        LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering},
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

use haft_relay::{Header, Kind, MAX_CHANNELS, MAX_DATA, frame};
use rustix::net::{AddressFamily, SocketType, ipproto, socket};

use crate::dns::Query;

/// The address of the first name. The others follow it.
const FIRST: u32 = Ipv4Addr::new(127, 1, 0, 1).to_bits();
const MAX_NAMES: usize = 10_000;

static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static INBOXES: LazyLock<Mutex<HashMap<u32, Inbox>>> = LazyLock::new(Mutex::default);
static NEXT_CHANNEL: AtomicU32 = AtomicU32::new(0);

/// Where Haft's frames for one channel go. Dropping it closes the channel.
struct Inbox {
    credits: Sender<()>,
    /// `None` is the end of the data.
    data: Sender<Option<Vec<u8>>>,
}

struct Channel {
    number: u32,
    credits: Receiver<()>,
    data: Receiver<Option<Vec<u8>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A failure means that Haft is gone, which the reader of stdin finds too.
fn send(kind: Kind, channel: u32, data: &[u8]) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(&frame(kind, channel, data)).and_then(|()| stdout.flush());
}

fn open(target: &str) -> Channel {
    let number = NEXT_CHANNEL.fetch_add(1, Ordering::Relaxed);
    let (credit_sender, credits) = channel();
    let (data_sender, data) = channel();
    lock(&INBOXES).insert(number, Inbox { credits: credit_sender, data: data_sender });
    send(Kind::Open, number, target.as_bytes());
    Channel { number, credits, data }
}

/// Returns when Haft closes stdin.
pub fn run(ports: &[String]) -> io::Result<()> {
    let lookups = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?;
    thread::spawn(move || answer_lookups(&lookups));
    // Without the right to this, refusals on other ports than those below just aren't reported.
    if let Ok(packets) = socket(AddressFamily::INET, SocketType::RAW, Some(ipproto::TCP)) {
        thread::spawn(move || report_misses(&packets));
    }
    for port in ports {
        let listener = TcpListener::bind(format!("0.0.0.0:{port}"))?;
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if lock(&INBOXES).len() < MAX_CHANNELS {
                    let _ = thread::Builder::new().spawn(move || carry(&stream));
                }
            }
        });
    }
    send(Kind::Ready, 0, &[]);

    let mut stdin = io::stdin().lock();
    let mut start = [0; Header::BYTES];
    while stdin.read_exact(&mut start).is_ok() {
        let header = Header::parse(start).ok_or(io::ErrorKind::InvalidData)?;
        let mut data = vec![0; header.length];
        stdin.read_exact(&mut data)?;
        let mut inboxes = lock(&INBOXES);
        let Some(inbox) = inboxes.get(&header.channel) else { continue };
        let is_open = match header.kind {
            Kind::Credit => inbox.credits.send(()).is_ok(),
            Kind::Data => inbox.data.send(Some(data)).is_ok(),
            Kind::End => inbox.data.send(None).is_ok(),
            _ => false,
        };
        if !is_open {
            inboxes.remove(&header.channel);
        }
    }
    Ok(())
}

fn answer_lookups(socket: &UdpSocket) {
    let mut packet = [0; 1500];
    loop {
        let Ok((length, asker)) = socket.recv_from(&mut packet) else { continue };
        let Some(query) = Query::parse(&packet[..length]) else { continue };
        let _ = socket.send_to(&query.answer(address_of(&query.name)), asker);
    }
}

/// The kernel refuses a connection to a port that has no listener. This sees it do so.
fn report_misses(packets: &OwnedFd) {
    let mut packet = [0; 80];
    while let Ok(length) = rustix::io::read(packets, &mut packet) {
        if let Some(dialled) = refused_in(&packet[..length]) {
            send(Kind::Missed, 0, target(dialled).as_bytes());
        }
    }
}

/// What was dialled, if an IPv4 packet is TCP's refusal: a reset that has no sequence number yet.
fn refused_in(packet: &[u8]) -> Option<SocketAddr> {
    const RESET_AND_ACK: u8 = 0x14;
    let address: [u8; 4] = *packet.get(12..)?.first_chunk()?;
    let tcp: [u8; 14] = *packet.get(usize::from(packet[0] & 15) * 4..)?.first_chunk()?;
    let is_refusal = tcp[4..8] == [0; 4] && tcp[13] == RESET_AND_ACK;
    is_refusal.then(|| (address, u16::from_be_bytes([tcp[0], tcp[1]])).into())
}

fn address_of(name: &str) -> Option<Ipv4Addr> {
    let mut names = lock(&NAMES);
    let index = names.iter().position(|known| known == name).unwrap_or(names.len());
    if index == names.len() && index < MAX_NAMES {
        names.push(name.into());
    }
    (index < MAX_NAMES).then(|| Ipv4Addr::from_bits(FIRST + index as u32))
}

/// `NAME:PORT`
fn target(dialled: SocketAddr) -> String {
    let name = match dialled.ip() {
        IpAddr::V4(address) => {
            lock(&NAMES).get(address.to_bits().wrapping_sub(FIRST) as usize).cloned()
        }
        IpAddr::V6(_) => None,
    };
    format!("{}:{}", name.as_deref().unwrap_or("localhost"), dialled.port())
}

fn carry(mut stream: &TcpStream) -> io::Result<()> {
    let dialled = stream.local_addr()?;
    stream.set_nodelay(true)?;
    let Channel { number, credits, data } = open(&target(dialled));
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; MAX_DATA];
            while credits.recv().is_ok() {
                match stream.read(&mut buffer) {
                    Ok(length @ 1..) => send(Kind::Data, number, &buffer[..length]),
                    _ => break,
                }
            }
            send(Kind::End, number, &[]);
            // Until the channel is closed, a credit that is still on its way must find a receiver.
            while credits.recv().is_ok() {}
        });
        for piece in &data {
            match piece.map(|bytes| stream.write_all(&bytes)) {
                Some(Ok(())) => send(Kind::Credit, number, &[]),
                Some(Err(_)) => send(Kind::Close, number, &[]),
                None => drop(stream.shutdown(Shutdown::Write)),
            }
        }
        stream.shutdown(Shutdown::Both)
    })
}
