//! Pictures, at a size that a model can take.

use std::io::Cursor;

use haft_sdk::Content;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, codecs::jpeg::JpegEncoder,
};

use super::Extract;

/// Models refuse more than 5 MB of base64, or 8,000 pixels.
const MAX_BYTES: usize = 3 << 20;
const MAX_SIDE: u32 = 8000;

/// Models scale anything larger down to about this.
pub const SIDE: u32 = 1600;

const MAX_PIXELS: u64 = 50_000_000;

/// `None` if it is no picture.
pub fn read(bytes: &[u8]) -> Option<Result<Extract, String>> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let format = image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, Png | Jpeg | Gif | WebP))?;
    let picture = match format {
        Png | Jpeg => fitted(bytes, format),
        _ if bytes.len() > MAX_BYTES => Err("it is a picture of more than 3MiB".into()),
        _ => Ok(Content::image(bytes, format.to_mime_type())),
    };
    Some(picture.map(|picture| Extract {
        kind: "Picture".into(),
        pictures: vec![picture],
        ..Extract::default()
    }))
}

fn fitted(bytes: &[u8], format: ImageFormat) -> Result<Content, String> {
    let damaged = |error| format!("the picture is damaged ({error})");
    let mut decoder =
        ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(format!(
            "the picture has {width} by {height} pixels, and 50 million is the most"
        ));
    }
    if bytes.len() <= MAX_BYTES && width.max(height) <= MAX_SIDE {
        return Ok(Content::image(bytes, format.to_mime_type()));
    }
    let orientation = decoder.orientation().map_err(damaged)?;
    let large = DynamicImage::from_decoder(decoder).map_err(damaged)?.into_rgb8();
    let scale = |side: u32| {
        (u64::from(side) * u64::from(SIDE) / u64::from(width.max(height).max(SIDE))).max(1) as u32
    };
    let mut small =
        DynamicImage::from(image::imageops::thumbnail(&large, scale(width), scale(height)));
    small.apply_orientation(orientation);
    jpeg(&small.into_rgb8())
}

pub fn jpeg(picture: &RgbImage) -> Result<Content, String> {
    let mut bytes = Vec::new();
    picture
        .write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 80))
        .map_err(|error| error.to_string())?;
    Ok(Content::image(&bytes, "image/jpeg"))
}
