//! A Flickr30k Entities folder.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::row::Exported;
use super::{Exporter, Written, id_as_word};
use crate::formats::PassthroughColumns;
use crate::scene::{LexicalType, Mention, slice_chars};

pub(super) struct Flickr(PathBuf);

impl Flickr {
    pub fn new(folder: &Path) -> std::io::Result<Self> {
        ["Sentences", "Annotations"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        Ok(Self(folder.into()))
    }
}

impl Exporter for Flickr {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        for row in rows {
            let name = id_as_word(&row.scene.image_id);
            let sentences: String =
                (0..row.scene.captions.len()).map(|caption| sentence(&row, caption) + "\n").collect();
            match File::create_new(self.0.join(format!("Sentences/{name}.txt"))) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    return Err(format!("image {name} appears twice").into());
                }
                file => file.map_err(|cause| format!("image {name}: {cause}"))?.write_all(sentences.as_bytes())?,
            }
            fs::write(self.0.join(format!("Annotations/{name}.xml")), boxes(&row)?)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Written {
        Ok(())
    }
}

/// The format has no escapes, so its own marks become their full-width forms, and a caption stays on one line.
fn harmless(text: &str) -> String {
    let replaced = |letter: char| match letter {
        '[' => '［',
        ']' => '］',
        _ if letter.is_whitespace() || letter.is_control() => ' ',
        _ => letter,
    };
    text.chars().map(replaced).collect()
}

fn tag(row: &Exported, mention: &Mention) -> String {
    let Some(entity) = mention.entity_index else { return "0/notvisual".into() };
    let types =
        [row.annotation.entities[entity].lexical_type].into_iter().chain(row.further_types[entity].iter().copied());
    format!("{}/{}", entity + 1, types.map(LexicalType::name).collect::<Vec<_>>().join("/"))
}

/// The corpus's own reader splits at spaces, so each mention gets one on either side.
fn sentence(row: &Exported, caption: usize) -> String {
    let text = harmless(&row.scene.captions[caption].text);
    let mut pieces = Vec::new();
    let mut reach = 0;
    for mention in row.mentions(caption) {
        let words = slice_chars(&text, mention.char_start, mention.char_end).trim();
        if !words.is_empty() {
            pieces.extend([
                slice_chars(&text, reach, mention.char_start).trim().into(),
                format!("[/EN#{} {words}]", tag(row, mention)),
            ]);
            reach = mention.char_end;
        }
    }
    pieces.push(slice_chars(&text, reach, text.chars().count()).trim().into());
    pieces.retain(|piece| !piece.is_empty());
    pieces.join(" ")
}

fn boxes(row: &Exported) -> Result<String, std::fmt::Error> {
    let entities = &row.annotation.entities;
    let [width, height] = row.scene.size().unwrap_or_default();
    let is_not_xml = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    let file_name =
        row.file_name().replace(is_not_xml, " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut xml = format!("<annotation>\n  <filename>{file_name}</filename>\n");
    writeln!(xml, "  <size><width>{width}</width><height>{height}</height><depth>3</depth></size>")?;
    for (index, rect) in
        row.scene.regions.iter().enumerate().filter_map(|(index, region)| Some((index, region.rect()?)))
    {
        let chains =
            (1..).zip(entities).filter(|(_, entity)| entity.links.iter().any(|link| link.region_index == index));
        let mut chains: Vec<usize> = chains.map(|(chain, _)| chain).collect();
        // An object needs a name, so an undescribed box gets a chain that no caption has.
        chains.extend(chains.is_empty().then_some(entities.len() + 1 + index));
        let names: String = chains.iter().map(|chain| format!("<name>{chain}</name>")).collect();
        let [left, top] = [rect.left, rect.top].map(|edge| (edge.round() + 1.0) as i32);
        let [right, bottom] =
            [(rect.right, left), (rect.bottom, top)].map(|(edge, least)| (edge.round() as i32).max(least));
        let corners = format!("<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>");
        writeln!(xml, "  <object>{names}<bndbox>{corners}</bndbox></object>")?;
    }
    for (chain, entity) in (1..).zip(entities).filter(|(_, entity)| entity.links.is_empty()) {
        let scene = u8::from(entity.lexical_type == LexicalType::Scene);
        writeln!(
            xml,
            "  <object><name>{chain}</name><nobndbox>{}</nobndbox><scene>{scene}</scene></object>",
            1 - scene
        )?;
    }
    Ok(xml + "</annotation>\n")
}
