//! Properties are read as Hadoop's `Configuration` reads them. The expected values are those that it gives.

use worsted::formats::{Origin, Properties};

use crate::{Folder, xml};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conf/files/");

fn quirks() -> Properties {
    let environment = [("FULL", "x"), ("BLANK", "")].map(|(name, value)| (name.to_owned(), value.to_owned()));
    let mut properties = Properties::new().with_environment(environment);
    properties.load(format!("{FILES}quirks.xml")).unwrap();
    properties
}

fn one(value: &str) -> Properties {
    Properties::from_iter([("key", value), ("one", "1")])
}

#[test]
fn an_untidy_file_gives_the_values_that_hadoop_finds() {
    let properties = quirks();
    let found: Vec<_> = properties.keys("").map(|key| (key, properties.text(key).unwrap().unwrap())).collect();
    let expected = [
        ("after-include", "top"),
        ("almost-fixed", "second"),
        ("attributes", "short"),
        ("before-include", "outer"),
        ("deep", "found"),
        ("emptied", "kept"),
        ("empty-attribute", ""),
        ("entity.key", "entity.value"),
        ("fallback", "used"),
        ("fixed", "first"),
        ("inner", "found"),
        ("last-pair", "2"),
        ("padded", " padded "),
        ("pieces", "ac<d>&e"),
        ("repeated", "second"),
        ("space", " "),
        ("v.default", "8192"),
        ("v.environment", "x  b c x"),
        ("v.inner", "first"),
        ("v.later", "first"),
        ("v.malformed", "${} ${a b} $fixed first ${"),
        ("v.name", "later"),
        ("v.no-environment", "${env.UNSET}"),
        ("v.plain", "second/first"),
        ("v.self", "${fixed} ${v.self}"),
        ("v.unset", "first ${nothing} ${fixed}"),
    ];
    assert_eq!(found, expected.map(|(key, value)| (key, value.to_owned())));
}

#[test]
fn what_hadoop_passes_over_in_silence_is_listed() {
    let properties = quirks();
    properties.keys("").for_each(|key| assert!(properties.get(key).is_ok()));
    let mut remarks = properties.unused("");
    remarks.sort();
    let remarks: Vec<_> = remarks.iter().map(|remark| remark.to_string().replace(FILES, "")).collect();
    let stuck = "a ${variable} in the value is not set or names itself, so it is read as written";
    let expected = [
        "parts/outer.xml:3: after-include: this is replaced by the value at quirks.xml:37",
        "quirks.xml:8: repeated: this is replaced by the value at quirks.xml:9",
        "quirks.xml:11: fixed: this has no effect, since an earlier setting is final",
        "quirks.xml:12: almost-fixed: this is replaced by the value at quirks.xml:13",
        "quirks.xml:15: fixed-unset: this has no effect, since an earlier setting is final",
        "quirks.xml:17: emptied: an empty value does not replace the one at quirks.xml:16",
        "quirks.xml:19: misspelt: this property has no <value>, and no effect",
        "quirks.xml:20: this property has no <name>, and no effect",
        "quirks.xml:21: last-pair: this property has several names or values, and only the last of each counts",
        "quirks.xml:27: attributes: this has no effect, since an earlier setting is final",
        "quirks.xml:33: before-include: this is replaced by the value at parts/outer.xml:2",
        &format!("quirks.xml:47: v.unset: {stuck}"),
        &format!("quirks.xml:48: v.self: {stuck}"),
        &format!("quirks.xml:51: v.no-environment: {stuck}"),
    ];
    assert_eq!(remarks, expected);
}

#[test]
fn an_included_key_knows_its_own_file() {
    assert_eq!(quirks().origin("inner"), Origin::new(&format!("{FILES}parts/inner.xml"), 1));
}

#[test]
fn numbers_are_read_as_in_java() {
    for (text, int, float) in [
        ("\n +5\t", Some(5), Some(5.0)),
        ("-0x10", Some(-16), None),
        ("0X1f", Some(31), None),
        ("010", Some(10), Some(10.0)),
        ("1.0", None, Some(1.0)),
        ("1e3", None, Some(1000.0)),
        ("2147483648", None, Some(2_147_483_648.0)),
        ("1.5f", None, Some(1.5)),
        (".5", None, Some(0.5)),
        ("5.", None, Some(5.0)),
        ("1e-2D", None, Some(0.01)),
        ("-Infinity", None, Some(f32::NEG_INFINITY)),
    ] {
        let properties = one(text);
        assert_eq!((properties.int("key").ok(), properties.float("key").ok()), (int.map(Some), float.map(Some)));
    }
    for text in ["", "1_000", "5L", "inf", "nan", "1,5", "50%", "\u{a0}5", "+0x10"] {
        assert!(one(text).long("key").is_err() && one(text).double("key").is_err(), "{text:?}");
    }
}

#[test]
fn a_word_that_is_no_boolean_leaves_the_default_and_is_listed() {
    for (text, value) in [(" TRUE ", Some(true)), ("False", Some(false)), ("yes", None), ("1", None)] {
        let properties = one(text);
        assert_eq!(properties.boolean("key"), Ok(value));
        assert_eq!(properties.unused("key").is_empty(), value.is_some());
    }
}

#[test]
fn a_list_is_split_at_commas_and_line_breaks() {
    assert_eq!(one(" a, b c ,\n d\ne,").list("key").unwrap().unwrap(), ["a", "b c", "d", "e"]);
}

#[test]
fn the_twentieth_replacement_fails() {
    assert_eq!(one(&"${one}".repeat(19)).text("key"), Ok(Some("1".repeat(19))));
    assert_eq!(one(&"${one}".repeat(20)).text("key").unwrap_err().key, "key");
    let cycle = Properties::from_iter([("a", "${b}"), ("b", "${a}")]);
    assert!(cycle.get("a").unwrap_err().cause.contains("loop"));
}

#[test]
fn a_key_that_serves_as_a_variable_counts_as_used() {
    let properties = one("${one}");
    assert_eq!(properties.unused("").len(), 2);
    assert_eq!(properties.int("key"), Ok(Some(1)));
    assert_eq!(properties.unused(""), []);
}

#[test]
fn encodings_and_line_endings_change_neither_values_nor_lines() {
    let text = xml(&[("first", "1"), ("user", "zoë")]);
    let utf16 = || format!("\u{feff}{text}").encode_utf16().collect::<Vec<_>>().into_iter();
    let latin1 = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{text}");
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        utf16().flat_map(u16::to_le_bytes).collect(),
        utf16().flat_map(u16::to_be_bytes).collect(),
        latin1.chars().map(|c| u8::try_from(c).unwrap()).collect(),
    ] {
        let (folder, mut properties) = (Folder::new().with("a.xml", bytes), Properties::new());
        properties.load(folder.path("a.xml")).unwrap();
        let user = properties.get("user").unwrap().unwrap();
        assert_eq!((user.value.as_str(), user.origin.line), ("zoë", Some(3)));
    }
}

#[test]
fn a_faulty_file_is_named_and_adds_nothing() {
    let good = "<configuration>\n<property name='a' value='1'/>\n";
    for (content, complaint) in [
        (format!("{good}<property>\n</configuration>").into_bytes(), "a.xml:4: malformed XML: expected 'property' tag"),
        (format!("{good}\n").into_bytes(), "a.xml:2: malformed XML: the root node was opened but never closed"),
        (format!("{good}<include href='b.xml'/></configuration>").into_bytes(), "a.xml:3: cannot include \"b.xml\""),
        (Vec::new(), "a.xml:1: malformed XML"),
        (b"<configuration>zo\xeb</configuration>".to_vec(), "a.xml: is not valid UTF-8"),
    ] {
        let (folder, mut properties) = (Folder::new().with("a.xml", content), Properties::new());
        let error = folder.local(properties.load(folder.path("a.xml")).unwrap_err());
        assert!(error.starts_with(complaint), "{error}");
        assert!(!properties.contains("a"));
    }
}

#[test]
fn debug_output_holds_no_values() {
    let properties = one("${env.A}-hunter2").with_environment([("A".to_owned(), "hunter2".to_owned())]);
    let shown = format!("{properties:?} {:?}", properties.get("key"));
    assert!(shown.contains("key") && !shown.contains("hunter2"), "{shown}");
}
