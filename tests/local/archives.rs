//! Archives are unpacked inside their own folder, or not at all.

use std::fs;
use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType::{self, Directory, Fifo, GNULongName, Link, Regular, Symlink};
use worsted::local::LocalCluster;
use worsted::records::{Launch, LocalResource};
use zip::write::SimpleFileOptions;

use crate::support::Rig;

/// A kind, a name, and the contents or the link's target.
type Entry<'a> = (EntryType, &'a str, &'a str);

fn tar(entries: &[Entry]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let (link, contents) = if matches!(kind, Link | Symlink) { (text, "") } else { ("", text) };
        let mut header = tar::Header::new_gnu();
        // The setters would refuse the bad names.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o4755);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        archive.append(&header, contents.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn tgz(entries: &[Entry]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&tar(entries)).unwrap();
    encoder.finish().unwrap()
}

fn zip(entries: &[Entry]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().unix_permissions(0o755);
    for &(kind, name, text) in entries {
        match kind {
            Directory => archive.add_directory(name, options).unwrap(),
            Symlink => archive.add_symlink(name, text, options).unwrap(),
            _ => {
                archive.start_file(name, options).unwrap();
                archive.write_all(text.as_bytes()).unwrap();
            }
        }
    }
    archive.finish().unwrap().into_inner()
}

fn unpacking(rig: &Rig, name: &str, bytes: Vec<u8>, command: &str) -> Launch {
    Launch::command(command).local_resource("kit", LocalResource::archive(rig.file(name, bytes)))
}

#[track_caller]
fn assert_refused(rig: &mut Rig, name: &str, bytes: Vec<u8>, why: &str) {
    let said = rig.refusal(unpacking(rig, name, bytes, ""));
    assert!(said.contains(name) && said.contains(why), "{said}");
}

#[test]
fn each_format_keeps_folders_links_and_the_right_to_run() {
    let mut rig = Rig::new();
    let kit = [
        (Directory, "./", ""),
        (Directory, "empty/", ""),
        (Regular, "./lib/tool", "#!/bin/sh\necho ran"),
        (Symlink, "bin/tool", "../lib/tool"),
    ];
    let archives = [("a.tar", tar(&kit)), ("a.tar.gz", tgz(&kit)), ("a.TGZ", tgz(&kit)), ("a.zip", zip(&kit))];
    for (name, bytes) in archives {
        let command = "test -d kit/empty -a -L kit/bin/tool -a ! -u kit/lib/tool && kit/bin/tool";
        assert_eq!(rig.output(unpacking(&rig, name, bytes, command)), "ran\n", "{name}");
    }
}

#[test]
fn a_later_entry_replaces_an_earlier_one_and_does_not_write_through_it() {
    let mut rig = Rig::new();
    let kit = tar(&[(Regular, "a", "1"), (Link, "b", "a"), (Link, "a", "a"), (Symlink, "c", "a"), (Regular, "c", "2")]);
    assert_eq!(rig.output(unpacking(&rig, "a.tar", kit, "cd kit; cat a b c")), "112");
}

#[test]
fn no_entry_or_link_leads_outside() {
    let mut rig = Rig::new();
    let outside = rig.file("outside", "untouched");
    let cases: [&[Entry]; 6] = [
        &[(Regular, "../escaped", "x")],
        &[(Regular, &outside, "x")],
        &[(Symlink, "link", &outside)],
        &[(Symlink, "a/link", "../..")],
        &[(Symlink, "here", "."), (Symlink, "up", "here/..")],
        &[(Symlink, "here", "."), (Symlink, "here/up", "..")],
    ];
    for entries in cases {
        let culprit = format!("entry {:?}", entries.last().unwrap().1);
        assert_refused(&mut rig, "a.tar", tar(entries), &culprit);
        assert_refused(&mut rig, "a.zip", zip(entries), &culprit);
    }
    assert_refused(&mut rig, "a.tar", tar(&[(Link, "link", &outside)]), "outside its folder");
    assert_refused(&mut rig, "a.tar", tar(&[(Symlink, "a/up", ".."), (Link, "up", "a/up")]), "not to a file");
    assert_refused(&mut rig, "a.tar", tar(&[(Symlink, ".", "elsewhere")]), "entry \".\"");
    assert_eq!(fs::read_to_string(outside).unwrap(), "untouched");
}

#[test]
fn a_broken_or_strange_archive_fails_its_container() {
    let mut rig = Rig::new();
    let kit = [(Regular, "a", &*"x".repeat(2000))];
    assert_refused(&mut rig, "a.rar", tar(&kit), "must end in");
    assert_refused(&mut rig, "a.tar", tar(&[(Fifo, "pipe", "")]), "only files, folders and links");
    for (name, bytes) in [("a.tar", tar(&kit)), ("a.tgz", tgz(&kit)), ("a.zip", zip(&kit))] {
        assert_refused(&mut rig, name, bytes[..bytes.len() / 2].to_vec(), "cannot localize");
    }
    let mut wrong_checksum = tgz(&kit);
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_refused(&mut rig, "a.tgz", wrong_checksum, "checksum");
}

#[test]
fn a_small_archive_cannot_unpack_to_more_than_the_limit() {
    let mut rig = Rig::of(LocalCluster::builder().local_resource_limit(100_000).build().unwrap());
    let large = "x".repeat(2 << 20);
    assert_refused(&mut rig, "a.tgz", tgz(&[(Regular, "a", &large)]), "limit of 100000 bytes");
    assert_refused(&mut rig, "a.zip", zip(&[(Regular, "a", &large)]), "limit of 100000 bytes");
    assert_refused(&mut rig, "a.tgz", tgz(&[(GNULongName, "name", &large), (Regular, "a", "")]), "headers are over");
}
