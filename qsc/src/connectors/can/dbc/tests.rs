//! DBC files with the liberties that tools take.

use super::*;

const VENDOR: &str = r#"VERSION "1.2"

NS_ :
	CM_
	BO_TX_BU_
	SG_MUL_VAL_

BS_: 500 : 12,34
BU_: ECU
  Gateway
VAL_TABLE_ Switch 1 "On" 0 "Off";
// An old message: BO_ 1 "Old
BO_ 3221225472 VECTOR__INDEPENDENT_SIG_MSG: 0 Vector__XXX
 SG_ Orphan : 0|8@1+ (1,0) [0|0] "" Vector__XXX

BO_ 256 Engine : 8 ECU
	SG_ 0_Speed: 7|16@0+ ( 1.25E-001 , +0. ) [-1.7E+308|1.79769313486232E+308] "1/min" ECU-1 Gateway

	SG_ Page m : 16|2@1+ (1,0) [0|0] "" ECU, Gateway // the page
	SG_ Gear m1 : 24|4@1- (1;0) [0|0] "" ECU
BO_ 419361024 Sloppy: 8
 SG_ Flow : 0|32@1- (1,0) [0|0] "m³/h" ECU
 SG_ Pump : 32|1@1+ (1,0) [0|1] "" ECU
 SG_ Gear M : 40|4@1- (1,0) [0|0] "" ECU
 SG_ Short m2 : 48|8@1+ (1,0) [0|0] "" ECU
BO_ 0x300 Hexadecimal: 8 ECU
 SG_ Lost : 0|8@1+ (1,0) [0|0] "" ECU

SGTYPE_ Temperature : 8@1+ (1,-40) [-40|215] "C" 0, Switch;
CM_ BO_ 256 "A 5" wheel, in C:\logs\";
CM_ SG_ 256 Page "Two lines;
SIG_VALTYPE_ 419361024 Pump : 1;
and a third";
CM_ "No semicolon"
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 0; BA_DEF_DEF_ "GenMsgCycleTime" 100;
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN", "ExtendedCAN", "reserved", "J1939PG";
BA_ "GenMsgCycleTime" BO_ 256 2.5;
BA_ "VFrameFormat" BO_ 2566844672 3;
BA_ "Baudrate" 250000;
BA_ "SystemSignalLongSymbol" SG_ 419361024 Short "AMuchLongerName";
BA_ "Nonsense" BU_ ;
VAL_ 419361024 Pump Switch;
VAL_ 419361024 Gear 15 "Reverse"
    0 "" 1.0 "First \"low\"" 99 "Beyond" ;
VAL_ 999 Nothing 0 "At all";
SIG_VALTYPE_ 419361024 Flow 1;
SG_MUL_VAL_ 419361024 Short Gear 4-5, 2-2, 3-3, 7-7;
"#;

#[test]
fn what_cannot_be_read_spoils_only_its_own_message() {
    for text in [VENDOR.into(), VENDOR.replace('\n', "\r\n")] {
        let Database { messages, unreadable, bitrate, .. } = parse(&text).unwrap();
        let ([engine, sloppy], [hexadecimal]) = (&messages[..], &unreadable[..]) else {
            panic!("{messages:?}")
        };
        assert_eq!(
            (hexadecimal.line(&text), engine.fault.as_ref().map(|fault| fault.line(&text))),
            (26, Some(20))
        );
        assert_eq!(
            (bitrate, engine.cycle, sloppy.cycle),
            (Some(250_000), Some(Span::micros(2500)), Some(Span::millis(100)))
        );
        let speed = &engine.signals[0];
        assert_eq!(
            (&speed.name[..], speed.field, speed.scale, speed.end()),
            ("0_Speed", Field::Motorola(7), 0.125, 2)
        );

        assert!(sloppy.fault.is_none() && sloppy.is_extended && sloppy.is_j1939 && sloppy.pgn() == 65_265);
        let [flow, pump, gear, long] = &sloppy.signals[..] else { panic!("{sloppy:?}") };
        assert_eq!(
            (flow.encoding, &flow.unit[..], pump.encoding),
            (Encoding::Float, "m³/h", Encoding::Unsigned)
        );
        assert_eq!(pump.labels, [(0, "Off".into()), (1, "On".into())].into());
        assert_eq!(gear.labels, [(-1, "Reverse".into()), (1, "First \"low\"".into())].into());
        assert_eq!(long.name, "AMuchLongerName");
        assert_eq!(long.selector, Some(Selector { multiplexor: 2, values: vec![[2, 5], [7, 7]] }));
    }
}

#[test]
fn a_doubt_about_a_value_is_an_error() {
    let signal = |name: &str, mark: &str| format!(" SG_ {name} {mark} : 0|8@1+ (1,0) [0|0] \"\" ECU\n");
    let two = signal("A", "m0M") + &signal("B", "m0M");
    for (lines, said) in [
        (signal("A", "") + &signal("A", ""), "two signals `A`"),
        (signal("A", "m1"), "which signal is the multiplexor"),
        (signal("A", "M") + &signal("B", "M") + &signal("C", "m1"), "which signal is the multiplexor"),
        (two + "SG_MUL_VAL_ 1 A B 0-0;\nSG_MUL_VAL_ 1 B A 0-0;", "select each other"),
        (signal("A", "") + "SG_MUL_VAL_ 1 A Z 0-0;", "a signal of this message"),
        (signal("A", "") + "SIG_VALTYPE_ 1 A : 1;", "a float has 32 bits"),
        (signal("A", "").replace("(1,0)", "(0,5,0)"), "`)` has to stand here"),
        (signal("A", "") + &signal("B", "").replace("SG_ ", "SG "), "a receiver"),
    ] {
        let fault = parse(&format!("BO_ 1 M: 8 ECU\n{lines}")).unwrap().messages.remove(0).fault;
        assert!(fault.as_ref().is_some_and(|fault| fault.message.contains(said)), "{lines}: {fault:?}");
    }
    assert!(parse("CM_ \"Open\nBO_ 1 M: 8 ECU\n").is_err());
}

/// A copy of `text` with a few mistakes.
pub fn damaged(text: &str, seed: u64) -> String {
    let (mut rng, mut signs) = (fastrand::Rng::with_seed(seed), text.chars().collect::<Vec<char>>());
    for _ in 0..rng.usize(1..5) {
        let (at, sign) = (
            rng.usize(..signs.len()),
            rng.choice("0123456789\"\\;:|@-e mMé\n/".chars().collect::<Vec<_>>()).unwrap(),
        );
        match rng.u8(..3) {
            0 => _ = signs.remove(at),
            1 => signs[at] = sign,
            _ => signs.insert(at, sign),
        }
    }
    signs.into_iter().collect()
}

#[test]
fn no_damage_causes_a_panic() {
    for seed in crate::seeds(3000) {
        let text = damaged(VENDOR, seed);
        let listed = parse(&text).map(|database| super::super::listing::sources(&database, "a.dbc"));
        assert!(
            listed.is_err()
                || listed.is_ok_and(|listed| toml::from_str::<serde_json::Value>(&listed).is_ok()),
            "{seed}"
        );
    }
}
