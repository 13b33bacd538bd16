use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use tempfile::TempDir;

use super::*;

fn folder_with(names: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for path in names.iter().map(|name| folder.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    folder
}

fn found(folder: &TempDir, pattern: &str) -> Result<Vec<String>, String> {
    let files = Pattern::of(&folder.path().join(pattern)).unwrap().files()?;
    Ok(files.iter().map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect())
}

#[test]
fn numbers_in_names_count_as_numbers() {
    let orders: [&[&str]; 4] = [
        &["rig.csv", "rig-1.csv", "rig-2.csv.gz", "rig-9.csv", "rig-010.csv", "rig-11.csv"],
        &["rig.wav", "rig-000000001_-1.5s.wav", "rig-000000002_20s.wav", "rig-000000010_3s.wav"],
        &["rig 2024-9-30.csv", "rig 2024-10-1.csv", "rig 99999999999999999999999.csv", "rig a.csv"],
        &["9/rig.csv", "9-b/rig.csv", "10/rig-1.csv", "10/rig-2.csv"],
    ];
    for (names, pattern) in orders.into_iter().zip(["rig*", "*.wav", "rig?*.[a-c]sv", "*/rig*.csv"]) {
        let folder = folder_with(&[names, &[".rig.wav", "rig folder.csv/x", "other"]].concat());
        assert_eq!(found(&folder, pattern).unwrap(), names);
    }
}

#[test]
fn a_name_that_is_there_is_no_pattern() {
    let folder = folder_with(&["a*.csv", "a1.csv", "run [1]/b1.csv", "run 1/b2.csv"]);
    assert!(Pattern::of(&folder.path().join("a*.csv")).is_none());
    assert!(Pattern::of(&folder.path().join("run [1]/b1.csv")).is_none());
    assert_eq!(found(&folder, "run [1]/b*.csv").unwrap(), ["run [1]/b1.csv"]);
}

#[test]
fn a_pattern_that_would_lose_or_repeat_rows_is_refused() {
    let folder = folder_with(&["a.csv", "a.csv.gz", "x/y/a.csv"]);
    for (pattern, word) in [("a*", "twice"), ("**/a.csv", "`**`"), ("b*", "no file"), ("a[", "no file")] {
        assert!(found(&folder, pattern).unwrap_err().contains(word), "{pattern}");
    }
}

#[test]
fn a_pattern_covers_the_files_that_it_would_find() {
    let folder = folder_with(&["logs/1/rig-1.csv", "other/x"]);
    std::os::unix::fs::symlink("logs/1", folder.path().join("link")).unwrap();
    let pattern = Pattern::of(&folder.path().join("logs/*/rig-*.csv")).unwrap();
    let paths = ["logs/1/rig-2.csv", "link/rig-2.csv", "logs/1/rig.csv", "other/rig-2.csv"];
    assert_eq!(paths.map(|path| pattern.covers(&folder.path().join(path))), [true, true, false, false]);
}

#[cfg(all(feature = "series-gzip", feature = "series-zstd"))]
mod codecs {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    fn gzip(text: &[u8]) -> Vec<u8> {
        let mut child = Command::new("gzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(text).unwrap();
        child.wait_with_output().unwrap().stdout
    }

    fn zstd(text: &[u8]) -> Vec<u8> {
        let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
        encoder.include_checksum(true).and_then(|()| encoder.write_all(text)).unwrap();
        encoder.finish().unwrap()
    }

    type Pack = fn(&[u8]) -> Vec<u8>;
    const CODECS: [(&str, Pack); 2] = [("a.csv.GZ", gzip), ("a.csv.zst", zstd)];

    fn read(name: &str, bytes: &[u8]) -> Result<Vec<u8>, String> {
        let (mut file, mut all): (File, _) = (tempfile::tempfile().unwrap(), Vec::new());
        file.write_all(bytes).and_then(|()| std::io::Seek::rewind(&mut file)).unwrap();
        let read = Content::of(Path::new(name), file).and_then(|content| match content {
            Content::Plain(mut file) => file.read_to_end(&mut all),
            Content::Compressed(mut bytes) => {
                bytes.read_to_end(&mut all).inspect_err(|_| assert!(bytes.read(&mut [0]).is_err()))
            }
        });
        read.map(|_| all).map_err(|error| error.to_string())
    }

    #[test]
    fn members_follow_each_other_and_any_cut_or_damage_is_an_error() {
        let long = "12345,6789\n".repeat(20_000);
        let parts = ["t,x\n0,1\n", "", &long, "2,3\n"];
        for (name, pack) in CODECS {
            let members = parts.map(|part| pack(part.as_bytes()));
            let (packed, text) = (members.concat(), parts.concat().into_bytes());
            assert_eq!(read(name, &packed).unwrap(), text);
            let ends = Vec::from_iter((1..=4).map(|count| members[..count].concat().len()));
            for cut in (1..packed.len()).filter(|cut| !ends.contains(cut)) {
                assert!(read(name, &packed[..cut]).unwrap_err().contains("cut short"), "{name} at {cut}");
            }
            for at in 0..packed.len() {
                let mut damaged = packed.clone();
                damaged[at] ^= 0x10;
                // No checksum covers the time in a header of gzip.
                assert!(read(name, &damaged).ok().is_none_or(|read| read == text), "{name} at {at}");
            }
            assert!(read(name, &[&packed[..], b"more text"].concat()).unwrap_err().contains("damaged"));
            assert!(read(name, b"").unwrap_err().contains("empty"));
        }
    }

    #[test]
    fn the_content_goes_before_the_extension() {
        for (name, _) in CODECS {
            for bytes in [b"t,x\n".to_vec(), gzip(b"t,x\n"), zstd(b"t,x\n")] {
                assert_eq!(read(name, &bytes).unwrap(), b"t,x\n");
            }
        }
    }

    #[test]
    fn a_format_that_seeks_gets_a_file() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&gzip(b"TDSm and so on")).unwrap();
        let Ok(Content::Plain(copy)) = Content::of(Path::new("a.tdms.gz"), file) else { panic!() };
        assert_eq!(std::io::read_to_string(copy).unwrap(), "TDSm and so on");
    }
}
