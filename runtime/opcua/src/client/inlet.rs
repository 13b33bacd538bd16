//! What comes from a server, on its way to the library. Only chunks that pass the [`Signer`]'s check get there.

use std::sync::{Arc, OnceLock};

use opcua_crypto::SecurityPolicy;
use opcua_types::EndpointDescription;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::tcp::OwnedReadHalf;
use tokio::task::JoinSet;

use super::channel::{CHUNK, Fault, LARGEST_MESSAGE};
use crate::signer::Signer;

/// It stops reading when it is dropped.
pub struct Inlet {
    _task: JoinSet<()>,
    refusal: Arc<OnceLock<&'static str>>,
}

/// `None` at the end of the connection, or where the size is that of no chunk.
async fn next_chunk(socket: &mut OwnedReadHalf) -> Option<Vec<u8>> {
    let mut start = [0; 8];
    socket.read_exact(&mut start).await.ok()?;
    let size = u32::from_le_bytes(*start.last_chunk()?) as usize;
    let mut chunk = (start.len()..=LARGEST_MESSAGE).contains(&size).then(|| vec![0; size])?;
    chunk[..start.len()].copy_from_slice(&start);
    socket.read_exact(&mut chunk[start.len()..]).await.ok()?;
    Some(chunk)
}

impl Inlet {
    /// Also returns what the library reads.
    pub fn open(mut socket: OwnedReadHalf, endpoint: &EndpointDescription) -> (Self, DuplexStream) {
        let policy = SecurityPolicy::from_uri(endpoint.security_policy_uri.as_ref());
        let signer = (policy != SecurityPolicy::None).then(|| Signer {
            policy_uri: policy.to_uri(),
            certificate: endpoint.server_certificate.as_ref().into(),
        });
        let ((mut writer, reader), mut task) = (tokio::io::duplex(CHUNK), JoinSet::new());
        let refusal = Arc::new(OnceLock::new());
        let told = refusal.clone();
        task.spawn(async move {
            while let Some(chunk) = next_chunk(&mut socket).await {
                if let Some(Err(why)) = signer.as_ref().map(|signer| signer.check(&chunk)) {
                    told.get_or_init(|| why);
                    break;
                } else if writer.write_all(&chunk).await.is_err() {
                    break;
                }
            }
        });
        (Self { _task: task, refusal }, reader)
    }

    /// Why the library has failed with `error`, which may be that this has ended the connection.
    pub fn explain(&self, error: opcua_types::Error) -> Fault {
        self.refusal.get().map_or_else(|| error.status().into(), |&why| why.to_owned().into())
    }
}
