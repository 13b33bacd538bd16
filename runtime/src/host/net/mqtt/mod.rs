//! MQTT. Each source and sink has a connection, which a process of its own keeps: its *relay*.
//!
//! The relay is this executable, started again, at the other end of a pair of sockets. A hand-over
//! passes that socket on like any other, so the connection, its TLS session and the messages under
//! way never notice. The client's allocations, and waits for a name or a handshake, stay out of the
//! process that has the real-time threads.

#[cfg(feature = "mqtt")]
mod connection;
#[cfg(feature = "mqtt")]
mod link;
#[cfg(feature = "mqtt")]
mod publisher;
#[cfg(feature = "mqtt")]
pub mod relay;
mod session;
#[cfg(feature = "mqtt")]
mod settings;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "mqtt")]
mod wiring;
