//! Commands and the values of variables, between what they mean here and what they mean to a real node.
//!
//! Here a command is text for one shell, and a value is taken as it is. A real node first turns each `{{` into `$` and
//! drops each `}}`, and then writes the text between double quotes in a script, so one more shell reads it.

use std::fmt::Write;

/// Becomes options for the JVM on a real node, and is no placeholder here.
const ADD_OPENS: &str = "<ADD_OPENS>";
const OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.net.dns=ALL-UNNAMED \
                     --add-exports=java.base/sun.net.util=ALL-UNNAMED";
/// What a backslash escapes between double quotes.
const SPECIAL: [char; 4] = ['\\', '"', '$', '`'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Command,
    Value,
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_at(text).len() == text.len()
}

/// The name of a variable that `text` starts with; empty for none.
fn name_at(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    if text.starts_with(|c: char| c.is_ascii_digit()) { "" } else { &text[..end] }
}

/// The name between `open` and `close` at the start of `text`, and what follows.
fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let inner = text.strip_prefix(open)?;
    let name = Some(name_at(inner)).filter(|name| !name.is_empty())?;
    Some((name, inner[name.len()..].strip_prefix(close)?))
}

/// What to send a real node, for it to do as ours would.
pub(super) fn escape(mut text: &str, purpose: Use) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(next) = text.chars().next() {
        if let Some((name, rest)) = enclosed(text, "{{", "}}") {
            let _ = write!(out, "{}${{{name}}}", if purpose == Use::Command { "\\" } else { "" });
            text = rest;
            continue;
        }
        // An empty quotation keeps two characters apart for the node, and is nothing to the shell.
        if matches!(next, '{' | '}') && out.ends_with(next) {
            out.push_str("\"\"");
        }
        out.extend(SPECIAL.contains(&next).then_some('\\'));
        out.push(next);
        if text.starts_with(ADD_OPENS) {
            out.push_str("\"\"");
        }
        text = &text[next.len_utf8()..];
    }
    out
}

/// What text for a real node comes to.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    /// This, in our terms.
    Known(String),
    /// Whatever a shell makes of this quotation.
    Quoted(String),
}

pub(super) fn unescape(text: &str, purpose: Use) -> Meaning {
    let text = text.replace(ADD_OPENS, OPENS).replace("{{", "$").replace("}}", "");
    read_quoted(&text, purpose).map_or_else(|| Meaning::Quoted(format!("\"{text}\"")), Meaning::Known)
}

/// `None` if only a shell can tell.
fn read_quoted(mut text: &str, purpose: Use) -> Option<String> {
    let mut out = String::with_capacity(text.len());
    while let Some(at) = text.find(SPECIAL) {
        out.push_str(&text[..at]);
        let (mark, rest) = text[at..].split_at(1);
        text = match (mark, rest.chars().next()) {
            ("\\", Some(escaped)) if SPECIAL.contains(&escaped) => {
                out.push(escaped);
                &rest[1..]
            }
            ("\\", Some('\n')) | ("\"", Some('"')) => &rest[1..],
            ("\\", Some(_)) => {
                out.push('\\');
                rest
            }
            ("$", _) if purpose == Use::Value => {
                let (name, rest) = enclosed(rest, "{", "}").or_else(|| enclosed(rest, "", ""))?;
                let _ = write!(out, "{{{{{name}}}}}");
                rest
            }
            _ => return None,
        };
    }
    Some(out + text)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    /// What a real node's script makes of a value.
    fn on_a_real_node(sent: &str) -> String {
        let text = sent.replace(ADD_OPENS, OPENS).replace("{{", "$").replace("}}", "");
        let output = Command::new("bash").arg("-c").arg(format!("printf %s \"{text}\"")).env("X", "x y").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn awkward() -> impl Strategy<Value = String> {
        let pieces = vec!["{", "}", "$", "\\", "\"", "`", "'", "\n", " ", "é", "!", "{{X}}", "${X}", ADD_OPENS, "1"];
        prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_real_node_and_our_server_come_to_the_text_that_was_meant(text in awkward()) {
            let (value, command) = (escape(&text, Use::Value), escape(&text, Use::Command));
            prop_assert_eq!(on_a_real_node(&value), text.replace("{{X}}", "x y"));
            prop_assert_eq!(on_a_real_node(&command), text.replace("{{X}}", "${X}"));
            prop_assert_eq!(unescape(&command, Use::Command), Meaning::Known(text.replace("{{X}}", "${X}")));
            prop_assert_eq!(unescape(&value, Use::Value), Meaning::Known(text));
        }
    }

    #[test]
    fn what_java_applications_write_keeps_its_meaning() {
        let known = |text: &str| Meaning::Known(text.into());
        assert_eq!(unescape("$CLASSPATH<CPS>{{PWD}}/*:${A}b", Use::Value), known("{{CLASSPATH}}<CPS>{{PWD}}/*:{{A}}b"));
        assert_eq!(unescape(r#"{\"a\":{\"b\":1}}"#, Use::Value), known(r#"{"a":{"b":1"#), "as a real node spoils it");
        assert_eq!(unescape("${A:-b}", Use::Value), Meaning::Quoted("\"${A:-b}\"".into()));
        assert_eq!(unescape("{{JAVA_HOME}}/bin/java", Use::Command), Meaning::Quoted("\"$JAVA_HOME/bin/java\"".into()));
    }
}
