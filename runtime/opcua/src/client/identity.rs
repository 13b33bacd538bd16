//! The client's own certificate. It is made once, and then serves every plan of its user.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use opcua_crypto::{CertificateStore, PrivateKey, X509, X509Data};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

const DAYS: u32 = 20 * 365;

pub struct Identity {
    pub folder: PathBuf,
    pub certificate: X509,
    pub key: PrivateKey,
    /// The name of the application, which servers hold against the certificate.
    pub uri: String,
}

/// That of a service, or else of the user.
fn usual_folder() -> Option<PathBuf> {
    let path =
        |name| std::env::split_paths(&std::env::var_os(name)?).next().filter(|path| path.is_absolute());
    let of_user =
        || Some(path("XDG_STATE_HOME").or_else(|| Some(path("HOME")?.join(".local/state")))?.join("qstream"));
    Some(path("STATE_DIRECTORY").or_else(of_user)?.join("pki"))
}

/// Writes a file whole or not at all.
fn write(path: &Path, mode: u32, bytes: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
    DirBuilder::new().recursive(true).mode(mode | mode >> 2 & 0o111).create(path.parent().unwrap_or(path))?;
    let draft = path.with_extension("part");
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(&draft)?;
    file.write_all(bytes).and_then(|()| file.sync_all())?;
    Ok(fs::rename(draft, path)?)
}

/// Makes a certificate, and a key unless there is one.
fn create(store: &CertificateStore, folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    fs::create_dir_all(folder)?;
    // The sources of a plan all come here at once.
    let lock = File::open(folder)?;
    lock.lock()?;
    if !store.own_private_key_path().exists() {
        let key = PrivateKey::new(2048)?.to_der()?.to_pem("PRIVATE KEY", Default::default())?;
        write(&store.own_private_key_path(), 0o600, key.as_bytes())?;
    }
    if store.own_certificate_path().exists() {
        return Ok(());
    }
    let host = opcua_crypto::hostname()?.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    let subject = X509Data {
        key_size: 2048,
        common_name: format!("QStream@{host:.56}"),
        organization: "QStream".into(),
        organizational_unit: String::new(),
        country: String::new(),
        state: String::new(),
        alt_host_names: X509Data::alt_host_names(
            &format!("urn:{host}:QStream"),
            Some(vec![host]),
            false,
            false,
            false,
        ),
        certificate_duration_days: DAYS,
    };
    write(
        &store.own_certificate_path(),
        0o644,
        &X509::from_pkey(&store.read_own_pkey()?, &subject)?.to_der()?,
    )
}

fn uri(certificate: &X509) -> Option<String> {
    let certificate = Certificate::from_der(&certificate.to_der().ok()?).ok()?;
    let (_, SubjectAltName(names)) = certificate.tbs_certificate.get().ok()??;
    names.iter().find_map(|name| match name {
        GeneralName::UniformResourceIdentifier(uri) => Some(uri.to_string()),
        _ => None,
    })
}

impl Identity {
    pub fn load(folder: Option<&str>) -> Result<Self, String> {
        let folder = folder.map(PathBuf::from).or_else(usual_folder);
        let folder = folder.ok_or("there is no home for the client's certificate; name a folder in `pki`")?;
        let store = CertificateStore::new(&folder);
        let paths = [store.own_certificate_path(), store.own_private_key_path()];
        if !paths[0].exists() {
            create(&store, &folder).map_err(|error| {
                format!(
                    "cannot make the client's certificate in {}: {error}; name a folder in `pki`",
                    folder.display()
                )
            })?;
        }
        let [certificate_path, key_path] = paths.each_ref().map(|path| path.display());
        let certificate = store
            .read_own_cert()
            .map_err(|_| format!("cannot read {certificate_path} as a certificate in DER"))?;
        let key =
            store.read_own_pkey().map_err(|_| format!("cannot read {key_path} as an RSA key in PEM"))?;
        let uri =
            uri(&certificate).ok_or(format!("{certificate_path} has no URI among its alternative names"))?;
        Ok(Self { folder, certificate, key, uri })
    }

    /// What to do when a server does not know it.
    pub fn advice(&self) -> String {
        format!(
            "have the server trust {}, whose thumbprint is {}",
            CertificateStore::new(&self.folder).own_certificate_path().display(),
            self.certificate.thumbprint().as_hex_string()
        )
    }
}
