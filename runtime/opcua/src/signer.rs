//! Who may sign the chunks that open a secure channel and renew its keys.
//!
//! async-opcua checks such a chunk by the policy and the certificate that the chunk itself names, even if that is no
//! policy at all, and then takes any response from it. So anyone on the way could forge values without this check.

/// The type and the size of a chunk, and the number of its channel.
const HEADER: usize = 12;

pub struct Signer {
    pub policy_uri: &'static str,
    /// In DER.
    pub certificate: Vec<u8>,
}

/// Takes a string of the protocol, which begins with its length.
fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

impl Signer {
    /// Whether the library may be given `chunk`, or else why not.
    pub fn check(&self, chunk: &[u8]) -> Result<(), &'static str> {
        if !chunk.starts_with(b"OPN") {
            return Ok(());
        }
        let mut rest = chunk.get(HEADER..).unwrap_or_default();
        let has_policy = field(&mut rest) == Some(self.policy_uri.as_bytes());
        match field(&mut rest).filter(|_| has_policy).and_then(|chain| chain.strip_prefix(&*self.certificate))
        {
            Some([]) => Ok(()),
            Some(_) => Err("the server signs with a chain of certificates; have it send only its own"),
            None => Err("a message has come that the trusted server has not signed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(fields: [&str; 2]) -> Vec<u8> {
        let fields = fields.map(|text| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat());
        [b"OPNF\0\0\0\0\0\0\0\0".to_vec(), fields.concat()].concat()
    }

    #[test]
    fn an_opening_has_to_name_the_policy_and_the_certificate_of_the_channel() {
        let signer = Signer { policy_uri: "strong", certificate: b"server".into() };
        let sound = opening(["strong", "server"]);
        assert_eq!((signer.check(&sound), signer.check(b"MSGF")), (Ok(()), Ok(())));
        let others = [["none", "server"], ["strong", "other"], ["strong", ""], ["strong", "serve"]];
        for chunk in others.map(opening).into_iter().chain((3..sound.len()).map(|end| sound[..end].into())) {
            assert!(signer.check(&chunk).is_err_and(|why| why.contains("has not signed")), "{chunk:?}");
        }
        assert!(
            signer.check(&opening(["strong", "server, authority"])).is_err_and(|why| why.contains("chain"))
        );
    }
}
