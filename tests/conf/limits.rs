//! No file can make the reader open what it should not, or use memory or time without limit.

use std::fs::{self, File};

use worsted::formats::{MAX_XML_BYTES, Properties};

use crate::{Folder, xml};

fn error(folder: &Folder) -> String {
    folder.local(Properties::new().load(folder.path("a.xml")).unwrap_err())
}

fn with_entities(entities: &str, value: &str) -> String {
    format!("<!DOCTYPE configuration [{entities}]>{}", xml(&[("key", value)]))
}

fn including(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let includes: String = names.into_iter().map(|name| format!("<include href='{}'/>", name.as_ref())).collect();
    format!("<configuration>{includes}</configuration>")
}

#[test]
fn an_entity_never_reads_a_file() {
    let folder = Folder::new().with("private.txt", "private").with("private.dtd", "<!ENTITY e 'private'>");
    let [text, dtd] = ["private.txt", "private.dtd"].map(|name| folder.path(name).display().to_string());
    for content in [
        with_entities(&format!("<!ENTITY e SYSTEM 'file://{text}'>"), "&e;"),
        with_entities(&format!("<!ENTITY % p SYSTEM '{dtd}'> %p;"), "&e;"),
        format!("<!DOCTYPE configuration SYSTEM '{dtd}'>{}", xml(&[("key", "&e;")])),
    ] {
        fs::write(folder.path("a.xml"), content).unwrap();
        assert!(error(&folder).contains("malformed XML"), "{}", error(&folder));
    }
}

#[test]
fn entities_cannot_expand_without_limit() {
    let level = |n: u32| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10));
    let nested = format!("<!ENTITY e0 'ha'>{}", (1..10).map(level).collect::<String>());
    let long = format!("<!ENTITY e '{}'>", "x".repeat(100_000));
    let many: String = (0..1001).map(|n| format!("<!ENTITY e{n} ''>")).collect();
    for (entities, value, complaint) in [
        (nested, "&e9;".to_owned(), "entity reference loop"),
        ("<!ENTITY e '&e;'>".to_owned(), "&e;".to_owned(), "entity reference loop"),
        (long, "&e;".repeat(100_000), "could exceed 64 MiB"),
        (many, String::new(), "more than 1000 entities"),
    ] {
        let error = error(&Folder::new().with("a.xml", with_entities(&entities, &value)));
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn includes_cannot_loop_or_multiply() {
    let cycle = Folder::new().with("a.xml", including(["b.xml"])).with("b.xml", including(["a.xml"]));
    assert_eq!(error(&cycle), "a.xml:1: cannot include \"b.xml\": includes form a loop, or nest more than 16 deep");
    let wide = Folder::new().with("a.xml", including(["b.xml"; 40])).with("b.xml", including(["c.xml"; 40]));
    assert!(error(&wide.with("c.xml", "<configuration/>")).ends_with("there are more than 1000 includes"));
}

#[test]
fn only_plain_local_files_are_included() {
    for (href, complaint) in [("other://b.xml", "only local files are read"), (".", "it is not a plain file")] {
        assert!(error(&Folder::new().with("a.xml", including([href]))).ends_with(complaint));
    }
    let folder = Folder::new().with("b.xml", xml(&[("key", "1")]));
    let by_url = including([format!("file://{}", folder.path("b.xml").display())]);
    let (folder, mut properties) = (folder.with("a.xml", &by_url), Properties::new());
    assert!(properties.load_text("text", &by_url).unwrap_err().cause.ends_with("was not read from a file"));
    properties.load(folder.path("a.xml")).unwrap();
    assert_eq!(properties.int("key"), Ok(Some(1)));
}

#[test]
fn a_huge_file_is_refused() {
    let folder = Folder::new();
    File::create(folder.path("a.xml")).unwrap().set_len(MAX_XML_BYTES as u64 + 1).unwrap();
    assert_eq!(error(&folder), "a.xml: is larger than 64 MiB");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let text = format!("{}{}{}", "<a>".repeat(100_000), xml(&[("key", "1")]), "</a>".repeat(100_000));
    let mut properties = Properties::new();
    properties.load_text("deep.xml", &text).unwrap();
    assert_eq!(properties.int("key"), Ok(Some(1)));
}

#[test]
fn variables_cannot_expand_without_limit() {
    let properties = Properties::from_iter([("key", "${long}".repeat(10)), ("long", "x".repeat(200_000))]);
    assert_eq!(properties.get("key").unwrap_err().to_string(), "key: its variables add more than 1 MiB");
}
