use super::*;
use crate::wav::Wav;

fn chunk(name: &[u8], size: usize, body: &[u8]) -> Vec<u8> {
    [name, &(size as u32).to_le_bytes(), body].concat()
}

fn whole(name: &[u8], body: &[u8]) -> Vec<u8> {
    chunk(name, body.len(), body)
}

/// Of two channels at 8 kHz.
fn format(tag: u16, width: u16, is_extensible: bool) -> Vec<u8> {
    let words = [if is_extensible { 0xfffe } else { tag }, 2, 8000, 0, 0, 0, 2 * width, 8 * width];
    let more = [22, 8 * width, 3, 0, tag, 0, 0, 16, 128, 43520, 14336, 29083];
    let words = words.iter().chain(more.iter().filter(|_| is_extensible));
    whole(b"fmt ", &words.flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
}

fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    whole(b"RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

/// Those of the second channel.
fn samples(file: &[u8], seed: Option<u64>) -> Vec<String> {
    let plan = placed(Timing::Counted, &[Place::Channel(1)], PLAIN);
    let one_by_one = rows_of::<Wav>(plan, Pieces::new(file, seed).input(), &mut |_| {});
    assert_eq!(in_batches(plan, Pieces::new(file, seed).input()), one_by_one);
    one_by_one
}

/// The same by turns as tuples, as bare rows and alone.
fn in_batches(plan: &'static Request, input: Input) -> Vec<String> {
    let (mut all, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
    let mut file = match Wav::open(plan.clone(), input, "") {
        Ok(file) => file,
        Err(why) => return vec![format!("fatal: {why}")],
    };
    loop {
        let (mut tuples, mut rows, mut row) =
            ([qsc_core::Tuple::<Mixed>::NONE; 3], [Mixed::NULL; 4], Mixed::NULL);
        let count = file.batch(&mut tuples[..rng.usize(..=3)], crate::TimeLimits::ANY);
        all.extend(tuples[..count].iter().map(|tuple| spelled(plan, None, &tuple.row)));
        let count = file.rows(&mut rows[..rng.usize(..=4)]);
        all.extend(rows[..count].iter().map(|row| spelled(plan, None, row)));
        match file.next(&mut row, Span::ZERO) {
            Ok(Next::Row(time)) => all.push(spelled(plan, time, &row)),
            Ok(Next::End) => return all,
            Ok(_) => {}
            Err(why) if file.has_passed_bad_row() => all.push(format!("bad: {why}")),
            Err(why) => return [all, vec![format!("fatal: {why}")]].concat(),
        }
    }
}

#[test]
fn sizes_as_writers_give_them() {
    let (pcm, data) = (|| format(1, 2, false), [0, 0, 0, 0x40, 0, 0, 0, 0x80]);
    let long = whole(b"ds64", &[0, 8, 2].map(u64::to_le_bytes).concat());
    let unknown = u32::MAX as usize;
    let (list, padded) = (|| whole(b"LIST", b"more"), chunk(b"odd ", 3, b"abc\0"));
    let rf64 = [b"WAVE".to_vec(), long, pcm(), chunk(b"data", unknown, &data), list()];
    for file in [
        riff(&[padded, pcm(), whole(b"odd ", b"abc"), whole(b"data", &data), list()]),
        riff(&[pcm(), chunk(b"data", unknown, &data)]),
        riff(&[pcm(), chunk(b"data", 0x7fff_f000, &data)]),
        [riff(&[pcm(), whole(b"data", &[])]), data.to_vec()].concat(),
        chunk(b"RF64", unknown, &rf64.concat()),
    ] {
        expect(samples(&file, None), &["0.5", "-1.0"]);
    }
    expect(samples(&riff(&[pcm(), whole(b"data", &[]), list()]), None), &[]);
    expect(samples(&riff(&[format(6, 1, false), whole(b"data", &data)]), None), &["fatal: …not PCM"]);
}

#[test]
fn files_as_recorders_leave_them() {
    let (pcm, frame) = (|| format(1, 2, false), [0, 0, 0, 0x40]);
    for announced in [1, 2, 9] {
        let file = [riff(&[pcm(), chunk(b"data", 4 * announced, &[])]), frame.repeat(6), vec![1]].concat();
        expect(samples(&file, Some(1)), &["0.5"; 6]);
    }
    let tagged =
        [riff(&[pcm(), whole(b"data", &frame)]), b"ID3\x04\0\0\0\0\x02\x01 and more".into()].concat();
    expect(samples(&tagged, None), &["0.5"]);
    let mut padded = format(1, 4, false);
    padded[22] = 24;
    let of = |words: [u32; 4]| {
        samples(&riff(&[padded.clone(), whole(b"data", words.map(u32::to_le_bytes).as_flattened())]), None)
    };
    expect(of([1, 0x40_0000, 0, 0xffc0_0000]), &["0.5", "-0.5"]);
    expect(of([1, 0x40_0000, 0, 0xc0_0000]), &["0.5", "-0.5"]);
    expect(of([0x100, 0x4000_0000, 0, 0xc000_0000]), &["0.5", "-0.5"]);
    expect(of([1, 0x4000_0000, 0, 0]), &["fatal: …24 bits in 4 bytes"]);
}

#[test]
fn any_sound_reads_back_and_no_damage_causes_a_panic() {
    for seed in seeds(3000) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (tag, width) = rng.choice([(1, 1), (1, 2), (1, 3), (1, 4), (3, 4), (3, 8)]).unwrap();
        let bits = if tag == 1 { 8 * width } else { 24 };
        let wholes: Vec<i64> =
            (0..2 * rng.usize(1..9)).map(|_| rng.i64(-1 << (bits - 1)..1 << (bits - 1))).collect();
        let scaled = |whole: i64| whole as f64 / 2_f64.powi(bits as i32 - 1);
        let bytes = |&whole: &i64| match (tag, width) {
            (1, 1) => vec![(whole + 128) as u8],
            (1, _) => whole.to_le_bytes()[..width].to_vec(),
            (_, 4) => (scaled(whole) as f32).to_le_bytes().to_vec(),
            _ => scaled(whole).to_le_bytes().to_vec(),
        };
        let data = whole(b"data", &wholes.iter().flat_map(bytes).collect::<Vec<_>>());
        let file =
            riff(&[whole(b"JUNK", &vec![7; rng.usize(..9)]), format(tag, width as u16, rng.bool()), data]);
        let read: Vec<f64> =
            samples(&file, Some(seed)).iter().map(|sample| sample.parse().unwrap()).collect();
        let wanted: Vec<_> = wholes.iter().skip(1).step_by(2).copied().map(scaled).collect();
        assert_eq!(read, wanted, "seed {seed}");
        let file = fuzz::damaged(file, &mut rng);
        assert_eq!(samples(&file, Some(seed)), samples(&file, None), "seed {seed}");
    }
}
