//! The pictures of `--images`.

use std::io::Cursor;
use std::io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
use std::path::{Component, Path};

use bytes::Bytes;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};

use crate::error::{Error, InFile, Result};
use crate::scene::Scene;
use crate::storage::Location;

const LARGEST_FILE: u64 = 64 << 20;
const USUAL_HEADER: u64 = 128 << 10;
/// Twice what the vision model takes. A larger picture is shrunk at once, so that a batch of them fits in memory.
const LONGEST_SIDE: u32 = 1536;

#[derive(Debug, Clone)]
pub(crate) struct PictureFolder(Location);

pub(crate) struct Picture {
    pub pixels: RgbImage,
    /// The width and height that the scene's boxes refer to.
    pub frame: [f64; 2],
}

impl Picture {
    pub fn as_jpeg(&self) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        let written = self.pixels.write_to(&mut bytes, ImageFormat::Jpeg);
        written.map_err(|cause| Error::Failed(format!("cannot encode the picture: {cause}")))?;
        Ok(bytes.into_inner())
    }
}

impl PictureFolder {
    pub fn open(name: &str) -> Result<Self> {
        match Location::parse(name)? {
            Location::Disk(path) if path.is_dir() => Ok(Self(Location::Disk(path.canonicalize().in_file(name)?))),
            Location::Disk(_) => Err(Error::file(name, "no such folder of pictures")),
            bucket => Ok(Self(bucket)),
        }
    }

    /// A picture's file and its media type.
    ///
    /// [`Error::Scene`] says that there is no such picture. Any other error is of the disk or the store, and may pass.
    pub fn read(&self, file_name: Option<&str>) -> Result<(Bytes, &'static str)> {
        self.read_start(file_name, LARGEST_FILE)
    }

    /// The width and height, once the camera's turn is applied. `None` if there is no such picture.
    pub fn size(&self, file_name: Option<&str>) -> Result<Option<[u32; 2]>> {
        for length in [USUAL_HEADER, LARGEST_FILE] {
            match self.read_start(file_name, length).map(|(bytes, _)| size(&bytes)) {
                Ok(Ok(size)) => return Ok(Some(size)),
                Ok(Err(_)) | Err(Error::Scene(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(None)
    }

    fn read_start(&self, file_name: Option<&str>, length: u64) -> Result<(Bytes, &'static str)> {
        let name = file_name.ok_or_else(|| Error::Scene("the row has no file_name".into()))?;
        let unusable = |fault: &str| Error::Scene(format!("{name} {fault}"));
        if !Path::new(name).components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir)) {
            return Err(unusable("is outside the folder of pictures"));
        }
        let location = self.0.join(name);
        let unreadable = |cause: std::io::Error| match cause.kind() {
            NotFound | NotADirectory | PermissionDenied | InvalidInput | InvalidFilename => {
                Error::Scene(format!("{name}: {cause}"))
            }
            _ => Error::file(&location, cause),
        };
        let file = location.look_up().map_err(unreadable)?.ok_or_else(|| unusable("is missing"))?;
        if !location.canonical().starts_with(self.0.canonical()) {
            return Err(unusable("is outside the folder of pictures, by a symbolic link"));
        }
        if file.size > LARGEST_FILE {
            return Err(unusable(&format!("is larger than the limit of {LARGEST_FILE} bytes")));
        }
        let bytes = file.read(0..length).map_err(unreadable)?;
        let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
        Ok((bytes, format.ok_or_else(|| unusable("is not a JPEG, PNG or WebP picture"))?.to_mime_type()))
    }

    /// The same as [`Self::read`], but so that a browser shows it the way up that the scene's boxes were drawn.
    pub fn read_for_browser(&self, scene: &Scene) -> Result<(Bytes, &'static str)> {
        let (bytes, media_type) = self.read(scene.file_name.as_deref())?;
        let is_wide = |[width, height]: [u32; 2]| width > height;
        match scene.size().zip(size(&bytes).ok()) {
            Some((declared, shown)) if is_wide(declared) != is_wide(shown) => {
                Ok((self.decode(scene)?.as_jpeg()?.into(), ImageFormat::Jpeg.to_mime_type()))
            }
            _ => Ok((bytes, media_type)),
        }
    }

    /// Its errors are as those of [`Self::read`].
    pub fn decode(&self, scene: &Scene) -> Result<Picture> {
        let (bytes, _) = self.read(scene.file_name.as_deref())?;
        let declared = scene.image_width.zip(scene.image_height).filter(|&(width, height)| width > 0 && height > 0);
        let name = scene.file_name.as_deref().unwrap_or_default();
        decode(&bytes, declared).map_err(|cause| Error::Scene(format!("{name}: {cause}")))
    }
}

impl std::fmt::Display for PictureFolder {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

/// `None` unless the name ends as a picture's does.
pub(crate) fn without_picture_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    let known = ["jpg", "jpeg", "png", "webp", "bmp", "gif", "tif", "tiff"];
    known.iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

fn size(bytes: &[u8]) -> image::ImageResult<[u32; 2]> {
    use Orientation::*;
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let on_its_side = matches!(decoder.orientation(), Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH));
    Ok(if on_its_side { [height, width] } else { [width, height] })
}

fn decode(bytes: &[u8], declared: Option<(u32, u32)>) -> Result<Picture, Box<dyn std::error::Error>> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    // The decoder would fill the rest of a cut-off JPEG with grey, and say nothing.
    let last = |marker: u8| bytes.windows(2).rposition(|pair| pair == [0xff, marker]);
    if reader.format() == Some(ImageFormat::Jpeg) && last(0xd9).is_none() {
        return Err("the picture is truncated".into());
    }
    let mut decoder = reader.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let (width, height) = decoder.dimensions();
    let mut picture = DynamicImage::from_decoder(decoder)?;
    if width.max(height) > LONGEST_SIDE {
        picture = picture.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    let mut turned = picture.clone();
    turned.apply_orientation(orientation);
    let on_its_side = turned.width() != picture.width();
    // Boxes may have been drawn with or without the camera's quarter turn, and the declared size tells which.
    let ignores_turn = on_its_side && declared.is_some_and(|(across, down)| (across > down) == (width > height));
    let (across, down) = declared.unwrap_or(if on_its_side { (height, width) } else { (width, height) });
    Ok(Picture {
        pixels: if ignores_turn { picture } else { turned }.into_rgb8(),
        frame: [across, down].map(f64::from),
    })
}
