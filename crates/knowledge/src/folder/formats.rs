//! From a file to its title and its text. An error continues a sentence about the file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use yaml_rust2::{Yaml, YamlLoader};

use super::{html, pdf};

const MAX_TEXT_BYTES: u64 = 20_000_000;
const MAX_PDF_BYTES: u64 = 200_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Markdown,
    Text,
    Html,
    Pdf,
}

impl Format {
    pub(super) fn of(path: &str) -> Option<Self> {
        match &*path.rsplit_once('.')?.1.to_ascii_lowercase() {
            "md" | "markdown" | "mdx" => Some(Self::Markdown),
            "txt" | "text" | "rst" | "adoc" => Some(Self::Text),
            "html" | "htm" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Content {
    pub(super) title: String,
    pub(super) text: String,
}

pub(super) fn read(file: File, path: &str) -> Result<Content, String> {
    let format = Format::of(path).unwrap_or(Format::Text);
    let limit = if format == Format::Pdf {
        MAX_PDF_BYTES
    } else {
        MAX_TEXT_BYTES
    };
    if file.metadata().is_ok_and(|about| about.len() > limit) {
        return Err(format!(
            "is larger than the limit of {} MB",
            limit / 1_000_000
        ));
    }
    let Content { title, text } = match format {
        Format::Pdf => pdf::read(file)?,
        Format::Html => html::read(&decoded(file)?)?,
        Format::Markdown => decoded(file).map(|text| Content {
            title: markdown_title(&text.replace('\u{a0}', " ")),
            text,
        })?,
        Format::Text => Content {
            title: String::new(),
            text: decoded(file)?,
        },
    };
    let title = match Vec::from_iter(title.split_whitespace()).join(" ") {
        title if title.is_empty() => Path::new(path)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        title => title,
    };
    Ok(Content {
        title,
        text: text.trim_end().to_owned(),
    })
}

/// UTF-8, or UTF-16 with a byte order mark.
fn decoded(mut file: File) -> Result<String, String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)
        .map_err(|error| format!("cannot be read: {error}"))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => {
            Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
        }
        _ => Err("is not UTF-8 text. Save it as UTF-8".into()),
    }
}

/// The `title` of the front matter, else a heading that is of the first level or comes first.
fn markdown_title(text: &str) -> String {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    let mut events = Parser::new_ext(text, options);
    let mut is_first = true;
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::MetadataBlock(_)) => {
                if let Some(title) = title_in(&text_of(&mut events)) {
                    return title;
                }
            }
            Event::Start(Tag::Heading { level, .. }) if is_first || level == HeadingLevel::H1 => {
                return text_of(&mut events);
            }
            _ => is_first = false,
        }
    }
    String::new()
}

/// Only this one entry is parsed, so a fault in another does no harm. TOML's strings are YAML's too.
fn title_in(matter: &str) -> Option<String> {
    let mut lines = matter.lines();
    let first = lines.find_map(|line| {
        line.strip_prefix("title")?
            .trim_start()
            .strip_prefix([':', '='])
    })?;
    let more = lines.take_while(|line| line.starts_with(' '));
    let value = more.fold(first.trim().to_owned(), |value, line| value + "\n" + line);
    // An anchor could make a few lines unfold to gigabytes.
    let parsed = (value.len() < 1000 && value.matches('*').count() < 5)
        .then(|| YamlLoader::load_from_str(&value).ok());
    match parsed.flatten().as_deref() {
        Some([Yaml::String(title)]) => Some(title.clone()),
        _ => Some(value).filter(|it| !it.is_empty()),
    }
}

/// The text up to the end of the heading or the front matter that has begun.
fn text_of(events: &mut Parser) -> String {
    let inside = events.take_while(|it| {
        !matches!(
            it,
            Event::End(TagEnd::Heading(_) | TagEnd::MetadataBlock(_))
        )
    });
    let text = |event| match event {
        Event::Text(text) | Event::Code(text) => text.into_string(),
        Event::SoftBreak => " ".into(),
        _ => String::new(),
    };
    inside.map(text).collect()
}
