//! Unpacking an archive that is not trusted.

use std::cell::Cell;
use std::fs::{self, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

pub const MAX_UNPACKED: u64 = 500 << 20;
pub const MAX_ENTRIES: usize = 50_000;
/// The tar crate reads all that lies between two files into memory.
const MAX_HEADERS: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Zip,
    TarGz,
}

enum Entry<R> {
    Directory,
    File { size: u64, mode: u32, content: R },
    Link(PathBuf),
}

struct Unpacker<'a> {
    root: &'a Path,
    max_size: u64,
    entries: usize,
    size: u64,
    /// Links are created last, so that nothing is written through a link.
    links: Vec<(PathBuf, PathBuf)>,
}

/// Fails once more has been read than is `left`.
struct Metered<'a, R> {
    archive: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.archive.read(buffer)?;
        let too_long = || io::Error::other(format!("it has a header of over {} KiB", MAX_HEADERS >> 10));
        self.left.set(self.left.get().checked_sub(count as u64).ok_or_else(too_long)?);
        Ok(count)
    }
}

/// An error is a clause that says what is wrong with the archive.
pub fn unpack(archive: impl Read + Seek, format: Format, root: &Path) -> Result<(), String> {
    unpack_within(MAX_UNPACKED, archive, format, root)
}

pub fn unpack_within(
    max_size: u64,
    mut archive: impl Read + Seek,
    format: Format,
    root: &Path,
) -> Result<(), String> {
    let mut unpacker = Unpacker { root, max_size, entries: 0, size: 0, links: Vec::new() };
    let result = archive.rewind().and_then(|()| match format {
        Format::Zip => unpacker.zip(archive),
        Format::TarGz => unpacker.tar(MultiGzDecoder::new(BufReader::new(archive))),
    });
    result.and_then(|()| unpacker.make_links()).map_err(|error| crate::text::line(&error.to_string(), 300))
}

impl Unpacker<'_> {
    fn zip(&mut self, archive: impl Read + Seek) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(archive)?;
        for index in 0..archive.len() {
            let mut file = archive.by_index(index)?;
            // Some Windows tools write backslashes as separators.
            let name = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
            let entry = if name.ends_with('/') {
                Entry::Directory
            } else if file.is_symlink() {
                Entry::Link(io::read_to_string((&mut file).take(4096))?.into())
            } else {
                Entry::File { size: file.size(), mode: file.unix_mode().unwrap_or_default(), content: file }
            };
            self.add(Path::new(&name), entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, archive: impl Read) -> io::Result<()> {
        let left = Cell::new(MAX_HEADERS);
        for file in
            tar::Archive::new(Metered { archive: archive.take(2 * self.max_size), left: &left }).entries()?
        {
            let file = file?;
            left.set(MAX_HEADERS.saturating_add(file.size()));
            let name = file.path()?.into_owned();
            let entry = match file.header().entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Directory => Entry::Directory,
                EntryType::Symlink => Entry::Link(file.link_name()?.unwrap_or_default().into_owned()),
                EntryType::Regular => {
                    Entry::File { size: file.size(), mode: file.header().mode()?, content: file }
                }
                _ => {
                    return Err(io::Error::other(format!(
                        "{name:?} is no plain file, directory or symbolic link"
                    )));
                }
            };
            self.add(&name, entry)?;
        }
        Ok(())
    }

    fn add(&mut self, name: &Path, entry: Entry<impl Read>) -> io::Result<()> {
        if !name.components().all(|component| matches!(component, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("{name:?} leads out of its folder")));
        }
        let path: PathBuf = self.root.join(name).components().collect();
        let implied = path.ancestors().skip(1).take_while(|ancestor| !ancestor.exists()).take(MAX_ENTRIES);
        self.entries += 1 + implied.count();
        self.size = self.size.saturating_add(if let Entry::File { size, .. } = entry { size } else { 0 });
        if self.entries > MAX_ENTRIES || self.size > self.max_size {
            let limit = self.max_size >> 20;
            return Err(io::Error::other(format!(
                "it is over the limit of {limit} MiB or {MAX_ENTRIES} files, unpacked"
            )));
        }
        fs::create_dir_all(path.parent().unwrap_or(self.root))?;
        match entry {
            Entry::Directory => fs::create_dir_all(path)?,
            Entry::Link(target) => self.links.push((path, target)),
            Entry::File { size, mode, content } => {
                let mut options = OpenOptions::new();
                let options = options.write(true).create(true).truncate(true).mode(0o644 | (mode & 0o111));
                let mut content = content.take(size.saturating_add(1));
                let mut file =
                    BufWriter::with_capacity(size.clamp(8 << 10, 1 << 20) as usize, options.open(path)?);
                if io::copy(&mut content, &mut file)? != size {
                    return Err(io::Error::other(format!(
                        "{name:?} does not have the size that is given for it"
                    )));
                }
                file.flush()?;
            }
        }
        Ok(())
    }

    /// A link cannot replace a directory, so no link is created inside another link.
    fn make_links(&self) -> io::Result<()> {
        self.links.iter().try_for_each(|(link, target)| {
            let name = link.strip_prefix(self.root).unwrap_or(link);
            std::os::unix::fs::symlink(target, link).map_err(|error| {
                io::Error::other(format!("the symbolic link {name:?} cannot be made: {error}"))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use zip::write::SimpleFileOptions;

    use super::*;

    /// A content that begins with `->` is a link's target.
    fn pack(format: Format, files: &[(&str, &str)]) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let mut tar = tar::Builder::new(Vec::new());
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_mode(0o755);
            let target = content.strip_prefix("->");
            let content = if target.is_some() { "" } else { content };
            if let Some(target) = target {
                zip.add_symlink(*name, target, SimpleFileOptions::default()).unwrap();
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            } else {
                zip.start_file(*name, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
                zip.write_all(content.as_bytes()).unwrap();
            }
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content.as_bytes()).unwrap();
        }
        match format {
            Format::Zip => zip.finish().unwrap().into_inner(),
            Format::TarGz => crate::model::gzip::gzip(&tar.into_inner().unwrap()).unwrap(),
        }
    }

    #[test]
    fn nothing_is_written_outside_the_folder() {
        for format in [Format::Zip, Format::TarGz] {
            let outer = tempfile::tempdir().unwrap();
            let root = outer.path().join("root");
            let outside = outer.path().join("x").display().to_string();
            for (files, words) in [
                (&[("../x", "a")][..], "leads out of its folder"),
                (&[("a/../../x", "a")], "leads out of its folder"),
                (&[(&*outside, "a")], "leads out of its folder"),
                (&[("up", "->.."), ("up/x", "a")], "cannot be made"),
                (&[("down", "->.."), ("down/x", "->a")], "cannot be made"),
            ] {
                let why = unpack(Cursor::new(pack(format, files)), format, &root).unwrap_err();
                assert!(
                    why.contains(words) && Path::new(&outside).symlink_metadata().is_err(),
                    "{format:?}: {why}"
                );
            }
        }
    }

    #[test]
    fn files_keep_their_content_their_links_and_their_right_to_run() {
        use std::os::unix::fs::PermissionsExt;
        for format in [Format::Zip, Format::TarGz] {
            let root = tempfile::tempdir().unwrap();
            let packed = pack(format, &[("link", "->a/run.sh"), ("./a/run.sh", "text")]);
            unpack(Cursor::new(packed), format, root.path()).unwrap();
            assert_eq!(fs::read_to_string(root.path().join("link")).unwrap(), "text");
            assert_eq!(fs::metadata(root.path().join("link")).unwrap().permissions().mode() & 0o100, 0o100);
        }
    }

    #[test]
    fn what_says_that_it_is_too_large_is_refused_before_any_of_it_is_read() {
        let mut header = tar::Header::new_gnu();
        header.set_path("large").unwrap();
        header.set_mode(0o644);
        header.set_size(MAX_UNPACKED + 1);
        header.set_cksum();
        let packed = crate::model::gzip::gzip(header.as_bytes()).unwrap();
        let root = tempfile::tempdir().unwrap();
        let why = unpack(Cursor::new(packed), Format::TarGz, root.path()).unwrap_err();
        assert!(why.contains("over the limit of 500 MiB"), "{why}");
    }

    #[test]
    fn long_names_and_the_directories_that_they_imply_count_towards_the_limits() {
        for (depth, words) in [(40_000, "a header of over 64 KiB"), (30_000, "50000 files")] {
            let mut tar = tar::Builder::new(Vec::new());
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            header.set_mode(0o644);
            tar.append_data(&mut header, "a/".repeat(depth) + "file", io::empty()).unwrap();
            let packed = tar.into_inner().unwrap();
            let root = tempfile::tempdir().unwrap();
            let mut unpacker = Unpacker {
                max_size: MAX_UNPACKED,
                root: root.path(),
                entries: 25_000,
                size: 0,
                links: Vec::new(),
            };
            let why = unpacker.tar(&packed[..]).unwrap_err().to_string();
            assert!(why.contains(words), "{why}");
        }
    }
}
