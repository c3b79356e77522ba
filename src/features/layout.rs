//! A scene's usable boxes: their geometry and categories.

use crate::grid::Grid;
use crate::scene::{Rect, RegionIndex, Scene};
use crate::text::{CategoryName, Lexicon};

/// The share of a box that has to lie in another for the scorer to see it as inside. Trained models depend on it.
const INSIDE: f32 = 0.75;
/// The share of a garment's or body part's box that has to lie in its owner's, to be drawn to it.
pub(crate) const WORN: f32 = 0.7;
/// With less than this share in its owner's box, a part is apart from it.
pub(crate) const TOUCHING: f32 = WORN / 2.0;

/// Two boxes that overlap this much are often one thing drawn twice, yet too unlike for the subset rule to join them.
pub(super) const REDRAWN: std::ops::Range<f32> = 0.6..0.9;

/// A box in fractions of the picture.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub centre_x: f32,
    pub centre_y: f32,
    pub width: f32,
    pub height: f32,
    pub area: f32,
    /// Width over height in pixels, as a logarithm.
    pub aspect: f32,
    pub crowd: bool,
    /// Its place in [`Layout::categories`].
    pub category: Option<usize>,
    /// How many of its category are larger; of all boxes, where it has none.
    pub size_rank: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Category {
    pub name: CategoryName,
    pub regions: Vec<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    /// Each usable region's index in the scene. All else here is indexed as this list is.
    pub sources: Vec<RegionIndex>,
    pub shapes: Vec<Shape>,
    /// The share of the row's box that lies in the column's; 0 on the diagonal.
    pub inside: Grid<f32>,
    /// Intersection over union; 0 on the diagonal.
    pub overlaps: Grid<f32>,
    pub categories: Vec<Category>,
    /// The picture's width and height, or else the boxes' reach.
    pub frame: [f64; 2],
}

impl Layout {
    /// Of the boxes that have an area in the picture, and do not score under `least_score`.
    pub fn new(scene: &Scene, least_score: f64, lexicon: &Lexicon) -> Self {
        let sure = scene.regions.iter().enumerate().filter(|(_, region)| !region.scores_under(least_score));
        let usable = sure.filter_map(|(index, region)| Some((index, scene.visible_rect(region)?)));
        let mut sources = Vec::with_capacity(scene.regions.len());
        let mut rects = Vec::with_capacity(scene.regions.len());
        for (source, rect) in usable {
            sources.push(RegionIndex(source));
            rects.push(rect);
        }
        let side = |given: Option<u32>, edge: fn(&Rect) -> f64| {
            given.filter(|&side| side > 0).map_or_else(|| rects.iter().map(edge).fold(0.0, f64::max), f64::from)
        };
        let width = side(scene.image_width, |r| r.right);
        let height = side(scene.image_height, |r| r.bottom);

        let mut categories: Vec<Category> = Vec::new();
        let mut spellings: Vec<(&str, Option<usize>)> = Vec::new();
        let mut shapes = Vec::with_capacity(rects.len());
        for (rect, region) in rects.iter().zip(sources.iter().map(|&index| scene.region(index))) {
            // A scene's boxes share few names, and each spelling is read once.
            let category = region.category.as_deref().and_then(|spelling| {
                if let Some(&(_, known)) = spellings.iter().find(|(known, _)| *known == spelling) {
                    return known;
                }
                let category = place_category(spelling, &mut categories, lexicon);
                spellings.push((spelling, category));
                category
            });
            if let Some(at) = category {
                categories[at].regions.push(shapes.len());
            }
            shapes.push(Shape {
                centre_x: ((rect.left + rect.right) / 2.0 / width) as f32,
                centre_y: ((rect.top + rect.bottom) / 2.0 / height) as f32,
                width: (rect.width() / width) as f32,
                height: (rect.height() / height) as f32,
                area: ((rect.area() / width / height) as f32).max(1e-9),
                aspect: (rect.width() / rect.height()).ln().clamp(-3.0, 3.0) as f32,
                crowd: region.crowd,
                category,
                size_rank: 0,
            });
        }
        for index in 0..shapes.len() {
            let own = shapes[index];
            shapes[index].size_rank = shapes.iter().filter(|s| s.category == own.category && s.area > own.area).count();
        }
        let inside = Grid::from_fn(rects.len(), rects.len(), |a, b| {
            if a == b { 0.0 } else { (rects[a].shared_area(&rects[b]) / rects[a].area()) as f32 }
        });
        let overlaps = Grid::from_fn(rects.len(), rects.len(), |a, b| {
            let first = inside[(a, b)];
            let second = inside[(b, a)];
            first * second / (first + second - first * second + 1e-9)
        });
        Self { sources, shapes, inside, overlaps, categories, frame: [width, height] }
    }

    pub fn len(&self) -> usize {
        self.sources.len()
    }

    /// Whether the second box holds nearly all of the first.
    pub fn is_inside(&self, part: usize, whole: usize) -> bool {
        self.inside[(part, whole)] > INSIDE
    }

    /// The larger of the shares that each box has in the other.
    pub fn contact(&self, a: usize, b: usize) -> f32 {
        self.inside[(a, b)].max(self.inside[(b, a)])
    }
}

/// Where the category of this spelling is in the list, which gains it if need be. `None` if the spelling has no name.
fn place_category(spelling: &str, categories: &mut Vec<Category>, lexicon: &Lexicon) -> Option<usize> {
    let name = CategoryName::read(spelling, lexicon)?;
    Some(categories.iter().position(|known| known.name.key == name.key).unwrap_or_else(|| {
        categories.push(Category { name, regions: Vec::new() });
        categories.len() - 1
    }))
}
