//! Hadoop's `<configuration>` files, with their includes.

use std::path::Path;

use roxmltree::Node;

use crate::formats::{
    MAX_XML_BYTES, Origin, SettingError, java,
    xml::{self, Source},
};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 1000;

/// One `<property>`. A value that is empty counts as left out.
pub(super) struct Property {
    pub(super) key: Option<String>,
    pub(super) value: Option<String>,
    pub(super) is_final: bool,
    pub(super) origin: Origin,
    /// What is odd about the element, though Hadoop takes it.
    pub(super) flaw: Option<&'static str>,
}

/// The properties of a file, in order. `folder` is where its includes are looked for, if it may have any.
pub(super) fn read(source: &Source, folder: Option<&Path>) -> Result<Vec<Property>, SettingError> {
    let mut reader = Reader { folder, bytes_left: MAX_XML_BYTES, includes: 0, properties: Vec::new() };
    reader.file(source, 0)?;
    Ok(reader.properties)
}

struct Reader<'a> {
    folder: Option<&'a Path>,
    bytes_left: usize,
    includes: usize,
    properties: Vec<Property>,
}

impl Reader<'_> {
    /// Hadoop goes by local names alone, at any depth and under any top element.
    fn file(&mut self, source: &Source, depth: usize) -> Result<(), SettingError> {
        let document = source.parse(&mut self.bytes_left)?;
        let mut ahead = vec![document.root_element()];
        while let Some(element) = ahead.pop() {
            match element.tag_name().name() {
                "property" => self.properties.push(property(element, source.origin(element))),
                "include" if self.include(element, source.origin(element), depth)? => continue,
                _ => {}
            }
            ahead.extend(element.children().rev().filter(Node::is_element));
        }
        Ok(())
    }

    /// Reads the file that `element` names. Returns false if it is missing, and the fallback is to be read instead.
    fn include(&mut self, element: Node<'_, '_>, origin: Origin, depth: usize) -> Result<bool, SettingError> {
        let Some(href) = element.attribute("href") else { return Ok(true) };
        let fault =
            |cause: &str| Err(SettingError::new(origin.clone(), "", format!("cannot include {href:?}: {cause}")));
        let Some(folder) = self.folder else { return fault("this text was not read from a file") };
        let Some(local) = local_path(href) else { return fault("only local files are read") };
        self.includes += 1;
        if depth == MAX_INCLUDE_DEPTH {
            return fault(&format!("includes form a loop, or nest more than {MAX_INCLUDE_DEPTH} deep"));
        }
        if self.includes > MAX_INCLUDES {
            return fault(&format!("there are more than {MAX_INCLUDES} includes"));
        }
        let path = folder.join(local);
        if !path.exists() {
            let has_fallback = element.children().any(|child| child.tag_name().name() == "fallback");
            return if has_fallback { Ok(false) } else { fault("there is no such file, and no <xi:fallback>") };
        }
        if !path.is_file() {
            return fault("it is not a plain file");
        }
        self.file(&Source::new(&path.to_string_lossy(), &xml::read_text(&path)?), depth + 1)?;
        Ok(true)
    }
}

/// The path in a plain path or a `file:` URL. `None` for any other URL.
pub(in crate::formats) fn local_path(location: &str) -> Option<&Path> {
    let path = match location.strip_prefix("file:") {
        Some(url) => url.strip_prefix("//").map_or(Some(url), |path| path.starts_with('/').then_some(path))?,
        None if location.contains("://") => return None,
        None => location,
    };
    Some(Path::new(path))
}

fn property(element: Node<'_, '_>, origin: Origin) -> Property {
    let attribute = |name| element.attribute(name).map(str::to_owned);
    let (mut key, mut value, mut is_final) = (attribute("name"), attribute("value"), attribute("final"));
    let (mut names, mut values) = (usize::from(key.is_some()), usize::from(value.is_some()));
    for child in element.children() {
        let text = || Some(text(child)).filter(|text| !text.is_empty());
        match child.tag_name().name() {
            "name" => (key, names) = (text().map(|name| java::trim(&name).to_owned()).or(key), names + 1),
            "value" => (value, values) = (text().or(value), values + 1),
            "final" => is_final = text(),
            _ => {}
        }
    }
    let is_final = is_final.as_deref() == Some("true");
    let flaw = match (names, values) {
        _ if key.is_none() => Some("this property has no <name>, and no effect"),
        (_, 0) if !is_final => Some("this property has no <value>, and no effect"),
        (2.., _) | (_, 2..) => Some("this property has several names or values, and only the last of each counts"),
        _ => None,
    };
    Property { key, value, is_final, origin, flaw }
}

/// An element's text, which comments may have cut into pieces.
fn text(element: Node<'_, '_>) -> String {
    element.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect()
}
