//! Reads a PDF in a process of its own. A small file can unpack to gigabytes, loop, or overflow the
//! stack, and none of that may take the server with it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use pdf_extract::{Document, PlainTextOutput, decode_text_string, output_doc};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::formats::Content;

/// The hidden subcommand that must run [`serve`].
pub const COMMAND: &str = "read-pdf";

const MAX_CPU_SECS: u64 = 60;
const MAX_MEMORY_BYTES: u64 = 3 << 30;
const MAX_TEXT_BYTES: usize = 20_000_000;

pub(super) fn read(file: File) -> Result<Content, String> {
    // This name still leads to the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    };
    let ended = program.and_then(|it| {
        Command::new(it)
            .arg(COMMAND)
            .stdin(file)
            .stderr(Stdio::null())
            .output()
    });
    let ended = ended.map_err(|error| format!("cannot be read: {error}"))?;
    let printed = String::from_utf8_lossy(&ended.stdout);
    match printed.split_once('\0').filter(|_| ended.status.success()) {
        None => Err("is a PDF that is damaged or too complex, needs a password, or has a font that cannot be read".into()),
        Some((_, text)) if text.trim().is_empty() => {
            Err("is a PDF with no text, such as a scan".into())
        }
        Some((title, text)) => Ok(Content {
            title: title.into(),
            text: text.trim().replace('\0', ""),
        }),
    }
}

/// Takes a PDF on standard input, and prints its title, a NUL and its text.
pub fn serve() -> io::Result<()> {
    for (resource, limit) in [
        (Resource::Cpu, MAX_CPU_SECS),
        (Resource::Data, MAX_MEMORY_BYTES),
        (Resource::Core, 0),
    ] {
        // This fails only where a lower limit is in force already.
        let _ = setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        );
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let mut document = Document::load_mem(&bytes).map_err(io::Error::other)?;
    if document.is_encrypted() {
        // Many need no password to be read, only to be changed.
        document.decrypt("").map_err(io::Error::other)?;
    }
    let info = document
        .trailer
        .get_deref(b"Info", &document)
        .and_then(|it| it.as_dict());
    let title = info
        .and_then(|it| it.get_deref(b"Title", &document))
        .and_then(decode_text_string);
    let mut text = String::new();
    output_doc(&document, &mut PlainTextOutput::new(&mut text)).map_err(io::Error::other)?;
    if text.len() > MAX_TEXT_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    write!(
        io::stdout(),
        "{}\0{text}",
        title.unwrap_or_default().replace(['\0', '\u{feff}'], "")
    )
}
