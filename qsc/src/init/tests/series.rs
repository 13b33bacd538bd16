use std::fs;
use std::process::Command;

use super::*;
use crate::edge::recording::Recording;

/// What is drafted for files named `1.csv`, `2.csv.gz`, `3.csv` and so on, without the name of their folder.
fn drafted(files: &[&str]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    for (text, number) in files.iter().zip(1..) {
        let path = folder.path().join(format!("{number}.csv"));
        fs::write(&path, text).unwrap();
        assert!(number % 2 == 1 || Command::new("gzip").arg(path).status().unwrap().success());
    }
    let recording = Recording::open(&folder.path().join("*")).unwrap();
    let short =
        |text: String| text.replace("\n#   ", " ").replace(&format!("{}/", folder.path().display()), "");
    infer("*", &|| Ok(recording.input()), &Hints::default())
        .map(|inferred| short(inferred.plan))
        .map_err(short)
}

#[test]
fn a_series_gets_the_plan_of_its_rows_in_one_file() {
    let whole = drafted(&["t,n,tag\n0,1,a\n1,2,b\n2,3.5,c\n3,4,a longer text than the others\n4,5,e\n"]);
    let parts = [
        "t,n,tag\n0,1,a\n1,2,b\n",
        "# rig 7\nTag;T;n\nc;2;3.5\na longer text than the others;3;4\n",
        "",
        "t,n,tag\n",
        "t,n,tag\n4,5,e\n",
    ];
    assert_eq!(drafted(&parts).unwrap(), whole.unwrap());
    let objects = ["{\"t\":0,\"x\":1}\n", "{\"t\":1,\"y\":2}\n", "{\"t\":2,\"x\":0.5}\n"];
    assert_eq!(drafted(&objects).unwrap(), drafted(&[&objects.concat()]).unwrap());
    let frames = ["(1.0) can0 123#11\n(1.1) can0 123#12\n", "(1.2) can0 123#13\n"];
    let folder = tempfile::tempdir().unwrap();
    frames.iter().zip(["a", "b"]).for_each(|(text, name)| fs::write(folder.path().join(name), text).unwrap());
    let recording = Recording::open(&folder.path().join("*")).unwrap();
    let of = |open: Open| can::infer("*", open, None, &Hints::default()).unwrap().plan;
    assert_eq!(of(&|| Ok(recording.input())), of(&|| Ok(input(frames.concat().as_bytes()))));
}

#[test]
fn remarks_name_the_file_and_its_own_line() {
    let first = "t,x\n0,1\n1,2\n2,3\n3,4\n";
    for (second, remark) in [
        ("t,x\n4,1\n5,oops\n", "line 3 of 2.csv.gz has `oops`"),
        ("t,x\n5,1\n4,2\n6,3\n", "line 3 of 2.csv.gz is so far behind"),
        ("t,x,y\n4,1,1\n5,2,2\n", "`y` of 2.csv.gz is left out"),
        ("t,y\n4,1\n5,2\n", "2.csv.gz: "),
    ] {
        let (Ok(said) | Err(said)) = drafted(&[first, second]);
        assert!(said.contains(remark), "{said}");
    }
}
