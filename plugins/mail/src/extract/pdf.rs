//! PDFs. A page comes back as its text, or as a picture, or is said to be unreadable. It is never guessed at.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use haft_sdk::fit::bad_cursor;
use haft_sdk::{Content, Error, Result, fit};
use hayro::{
    PixmapSettings, RenderCache, RenderSettings,
    hayro_interpret::{
        BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
        InterpreterCache, InterpreterSettings, InterpreterWarning, SoftMask, TransformExt,
        font::{FontData, Glyph, GlyphRun},
        hayro_cmap::BfString,
        interpret_page,
    },
    hayro_syntax::{LoadPdfError, Pdf, page::Page},
    kurbo::{BezPath, Rect},
    vello_cpu::color::palette::css::WHITE,
};

use super::{Extract, Window, annotations, layout::Layout, picture};
use crate::mime::Body;

const PICTURES_AT_ONCE: usize = 2;

/// A page with a large picture and fewer letters than this is a scan with a stamp on it.
const STAMP_CHARS: usize = 200;

/// What went wrong while a page was being interpreted.
#[derive(Default)]
struct Trouble {
    /// The fonts that stand in for those that aren't in the file.
    stand_ins: Mutex<Vec<FontData>>,
    font_broken: AtomicBool,
    picture_broken: AtomicBool,
}

impl Trouble {
    /// With a stand-in, a picture would show other letters than the page has.
    fn draws_truly(&self, font: Option<&FontData>) -> bool {
        self.stand_ins.lock().is_ok_and(|all| match font {
            Some(font) => !all.iter().any(|stand_in| Arc::ptr_eq(stand_in, font)),
            None => all.is_empty(),
        })
    }
}

/// A `failed` error's message is only the reason. The cursor is a page and an offset in its text.
pub fn read(bytes: Vec<u8>, cursor: Option<&str>, mut room: usize) -> Result<Extract> {
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::failed("it is locked with a password"),
        LoadPdfError::Invalid => Error::failed("it is a damaged PDF"),
    })?;
    let pages = pdf.pages();
    let (first, offset) = cursor.unwrap_or("0:0").split_once(':').ok_or_else(bad_cursor)?;
    let first: usize = first.parse().map_err(|_| bad_cursor())?;
    let mut extract = Extract {
        kind: format!("PDF, {}", fit::count(pages.len(), "page", "pages")),
        ..Extract::default()
    };
    let trouble = Arc::<Trouble>::default();
    let cache = InterpreterCache::new();
    let mut unreadable = Vec::new();
    let settings = settings(&trouble);
    let mut looked_at = 0;
    let mut has_remarks = false;
    let mut left_out = Body::default();
    if let Some(sentence) = annotations::unread_extras(&pdf) {
        left_out.lacks(sentence);
    }

    for (index, page) in pages.iter().enumerate().skip(first) {
        if index > first && (room < 200 || extract.pictures.len() == PICTURES_AT_ONCE) {
            extract.cursor = Some(format!("{index}:0"));
            break;
        }
        let offset = if index == first { offset } else { "0" };
        let found = interpret(&pdf, page, &cache, &settings);
        let has_picture = found.pictured > found.area / 20.0;
        let invisible = found.invisible;
        let (text, picture) = read_page(found, page, &settings, &trouble, offset == "0");
        if picture.is_none() && offset == "0" {
            left_out.hidden += invisible;
            left_out.pictures += usize::from(has_picture);
        }
        let mut remarks = annotations::on_page(page, &mut left_out);
        if index + 1 == pages.len() {
            remarks += &annotations::on_no_page(&pdf, &mut left_out);
        }
        looked_at += 1;
        has_remarks |= !remarks.is_empty();
        let heading = match (&text, &picture) {
            (_, Some(_)) => {
                format!("[Page {}: see picture {}]\n", index + 1, extract.pictures.len() + 1)
            }
            (Some(_), None) => format!("[Page {}]\n", index + 1),
            (None, None) => {
                unreadable.push((index + 1).to_string());
                format!("[Page {} can't be read]\n", index + 1)
            }
        };
        extract.pictures.extend(picture);
        let mut window = Window::new(Some(offset), room.saturating_sub(heading.len() + 4))?;
        window.push(&text.unwrap_or_default());
        window.push(&remarks);
        let (shown, next) = window.finish();
        let added = format!("{heading}{shown}\n");
        room = room.saturating_sub(fit::cost(&added));
        extract.text += &added;
        if let Some(next) = next {
            extract.cursor = Some(format!("{index}:{next}"));
            break;
        }
    }
    const WHY: &str = "its fonts don't say which letters they draw, or its pictures are damaged";
    if unreadable.len() == looked_at && !has_remarks && first == 0 && extract.cursor.is_none() {
        return Err(Error::failed(if pages.is_empty() { "it has no pages" } else { WHY }));
    }
    extract.notes = left_out.notes();
    if !unreadable.is_empty() {
        extract
            .notes
            .push(format!("Page {} can't be read: {WHY}.", fit::clip(&unreadable.join(", "), 60)));
    }
    Ok(extract)
}

fn settings(trouble: &Arc<Trouble>) -> InterpreterSettings {
    let usual = InterpreterSettings::default();
    let resolve = usual.font_resolver.clone();
    let fonts = trouble.clone();
    let warnings = trouble.clone();
    InterpreterSettings {
        font_resolver: Arc::new(move |query| {
            resolve(query).inspect(|(data, _)| {
                fonts.stand_ins.lock().into_iter().for_each(|mut all| all.push(data.clone()))
            })
        }),
        warning_sink: Arc::new(move |warning| match warning {
            InterpreterWarning::UnsupportedFont => warnings.font_broken.store(true, Relaxed),
            InterpreterWarning::ImageDecodeFailure => warnings.picture_broken.store(true, Relaxed),
            _ => {}
        }),
        ..usual
    }
}

fn interpret<'a>(
    pdf: &'a Pdf,
    page: &'a Page<'a>,
    cache: &InterpreterCache<'a>,
    settings: &InterpreterSettings,
) -> Found {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let mut found = Found { area: bounds.area(), ..Found::default() };
    interpret_page(
        page,
        &mut Context::new(
            page.initial_transform(true).to_kurbo(),
            bounds,
            cache,
            pdf.xref(),
            settings.clone(),
        ),
        &mut found,
    );
    found
}

/// A page's text if that can be trusted, and its picture if the text isn't enough.
fn read_page<'a>(
    found: Found,
    page: &'a Page<'a>,
    settings: &InterpreterSettings,
    trouble: &Trouble,
    may_draw: bool,
) -> (Option<String>, Option<Content>) {
    let font_broken = trouble.font_broken.swap(false, Relaxed);
    let text = found.layout.text().filter(|_| !font_broken);
    let letters = text.as_ref().map(|text| text.chars().count());
    let wants_picture = match letters {
        Some(0) => found.pictured > 0.0 || found.paths > 0,
        Some(letters) => {
            letters < STAMP_CHARS && (found.pictured > found.area / 3.0 || found.paths > 1000)
        }
        None => {
            !font_broken && found.doubtful.iter().all(|font| trouble.draws_truly(font.as_ref()))
        }
    };
    if !wants_picture || !may_draw {
        return (text, None);
    }
    let picture = draw(page, settings).filter(|_| !trouble.picture_broken.swap(false, Relaxed));
    (text.filter(|text| !text.is_empty() || picture.is_some()), picture)
}

fn draw<'a>(page: &'a Page<'a>, settings: &InterpreterSettings) -> Option<Content> {
    let (width, height) = page.render_dimensions();
    let scale = picture::SIDE as f32 / width.max(height);
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        settings,
        &RenderSettings::default(),
        &PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE },
    );
    let pixels = pixmap.data().iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect();
    picture::jpeg(&image::RgbImage::from_raw(
        pixmap.width().into(),
        pixmap.height().into(),
        pixels,
    )?)
    .ok()
}

#[derive(Default)]
struct Found {
    layout: Layout,
    /// The page's area, and how much of it pictures cover.
    area: f64,
    pictured: f64,
    /// How many letters are drawn so that they don't show.
    invisible: usize,
    /// Text may have been turned into outlines.
    paths: usize,
    /// The fonts of the letters that may be the cause of unreadable text. Some don't tell which they are.
    doubtful: Vec<Option<FontData>>,
}

impl<'a> Device<'a> for Found {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        // What is invisible is a scanner's guess, or is meant only for a machine.
        if matches!(mode, DrawMode::Invisible) {
            self.invisible += run.glyphs().len();
            return;
        }
        for glyph in run.glyphs() {
            let text = glyph.as_unicode().map(|text| match text {
                BfString::Char(c) => c.into(),
                BfString::String(text) => text,
            });
            if let Glyph::Outline(outline) = &**glyph
                && self.doubtful.len() < 1000
                && !text.as_ref().is_some_and(|text| text.chars().all(|c| (' '..='~').contains(&c)))
            {
                self.doubtful.push(outline.font_data().map(|font| font.data));
            }
            let advance = match &**glyph {
                Glyph::Outline(glyph) => glyph.advance_width(),
                Glyph::Type3(glyph) => glyph.advance_width(),
            };
            self.layout.add(text, props.transform * glyph.transform(), advance);
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.pictured += props.transform.determinant().abs()
            * f64::from(image.width())
            * f64::from(image.height());
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.paths += 1;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
