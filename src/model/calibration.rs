//! Platt scaling of link confidences, fitted on scenes that training has not seen.

use serde::{Deserialize, Serialize};

use super::outputs::sigmoid;
use crate::scene::Scene;
use crate::text::Convention;

/// A model's calibrations, each by convention. One writer's text gives less to go on than several writers' do.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Calibrations {
    pub several_captions: [Calibration; 2],
    pub one_caption: [Calibration; 2],
}

impl Calibrations {
    pub fn of(&self, scene: &Scene, convention: Convention) -> Calibration {
        (if scene.captions.len() == 1 { self.one_caption } else { self.several_captions })[convention as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    slope: f32,
    shift: f32,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { slope: 1.0, shift: 0.0 }
    }
}

/// Confidences are stored to three decimals, so this is as far from 0 and 1 as they are known to be.
fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(5e-4, 1.0 - 5e-4);
    (probability / (1.0 - probability)).ln()
}

impl Calibration {
    /// Logistic regression on links' uncalibrated confidences and whether they were right.
    pub fn fit(links: &[(f32, bool)]) -> Self {
        // As strong as a few links. It keeps a small or flawless sample from running away.
        const PRIOR: f64 = 2.0;
        let mut slope = 1.0;
        let mut shift = 0.0;
        for _ in 0..500 {
            let mut gradient = [PRIOR * (slope - 1.0), PRIOR * shift];
            let mut curvature = [PRIOR, 0.0, PRIOR];
            for &(confidence, right) in links {
                let x = f64::from(logit(confidence));
                let error = f64::from(sigmoid((slope * x + shift) as f32)) - f64::from(right);
                gradient = [gradient[0] + error * x, gradient[1] + error];
                // The curvature's upper bound in place of Newton's, so that no step overshoots.
                curvature = [curvature[0] + x * x / 4.0, curvature[1] + x / 4.0, curvature[2] + 0.25];
            }
            let determinant = curvature[0] * curvature[2] - curvature[1].powi(2);
            slope -= (curvature[2] * gradient[0] - curvature[1] * gradient[1]) / determinant;
            shift -= (curvature[0] * gradient[1] - curvature[1] * gradient[0]) / determinant;
        }
        Self { slope: slope as f32, shift: shift as f32 }
    }

    pub fn apply(self, probability: f32) -> f32 {
        // Certainty is a person's, and stays.
        if probability == 1.0 { 1.0 } else { sigmoid(self.slope * logit(probability) + self.shift) }
    }
}

#[test]
fn fitting_undoes_overconfidence() {
    let truth = Calibration { slope: 0.5, shift: 0.3 };
    let mut random = fastrand::Rng::with_seed(1);
    let links: Vec<_> = (0..5000).map(|_| random.f32().sqrt()).collect();
    let fitted = Calibration::fit(&links.into_iter().map(|p| (p, random.f32() < truth.apply(p))).collect::<Vec<_>>());
    assert!([0.4, 0.7, 0.99].iter().all(|&p| (fitted.apply(p) - truth.apply(p)).abs() < 0.02), "{fitted:?}");
}
