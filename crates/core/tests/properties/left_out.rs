//! Fits that must not use some of the rows: later ones, a block, or a cluster.

use tsecon_core::base::simd::Width;
use tsecon_core::local::smooth::{Criterion, Kernel, LeftOut, Smoother, Spec};

use crate::designs::{Design, Shape};
use crate::engines::across_the_search_range;
use crate::plain::Plain;
use crate::smoother::{ENGINES, fit, gaussian};
use crate::{assert_close, at_width};

const BLOCK: usize = 6;

#[test]
fn one_sided_fits_match_plain_sums() {
    for (seed, shapes) in
        Shape::ALL.chunks(1).chain([&[Shape::Normal, Shape::Time][..]]).enumerate()
    {
        let design = Design::draw(shapes, 100, seed as u64);
        let (data, widths) = (design.observations(), Width::all());
        let width = widths[seed % widths.len()];
        // Two rows share each time, as in a panel.
        let stamps: Vec<usize> = (0..100).map(|row| row % 50).collect();
        for (kernel, degree) in [(Kernel::Gaussian, 0), (Kernel::Gaussian, 1), (Kernel::Quartic, 1)]
        {
            for bandwidth in across_the_search_range(&design, kernel, 0) {
                let plain = Plain { kernel, ..Plain::new(&design, degree, &bandwidth) };
                let (fitted, df) = plain.fit(|i, j| i == j || stamps[j] < stamps[i]);
                for engine in ENGINES {
                    let spec = Spec { stamps: Some(stamps.clone()), ..Spec::new(degree, kernel) };
                    let smoother = Smoother::new(&data, spec).unwrap().with_engine(engine);
                    let own = at_width(width, || fit(&smoother, &bandwidth));
                    let what = format!("{shapes:?} {kernel:?} {degree} {engine:?} {bandwidth:?}");
                    assert_close(&own.values[0], &fitted, 1e-9, &what);
                    assert_close(&[own.effective_df], &[df], 1e-9, &what);
                }
            }
        }
    }
}

#[test]
fn blocks_stay_inside_their_unit_and_clusters_go_whole() {
    for axes in 1..=2 {
        check_units(&Design::draw(&[Shape::Persistent, Shape::Normal][..axes], 120, 3));
    }
}

fn check_units(design: &Design) {
    let bandwidth = &vec![0.4; design.x.len()];
    let data = design.observations().with_units(&[40, 3, 77]).unwrap();
    let unit = |row: usize| usize::from(row >= 40) + usize::from(row >= 43);
    let plain = Plain::new(design, 1, bandwidth);
    for (left_out, block) in [(LeftOut::Block(BLOCK), BLOCK), (LeftOut::Unit, 120)] {
        let expected = plain.criterion(|i, j| unit(i) != unit(j) || i.abs_diff(j) > block);
        for engine in ENGINES {
            let smoother = gaussian(&data, 1).with_engine(engine);
            let criterion =
                smoother.criterion(Criterion::CrossValidation(left_out), bandwidth).unwrap();
            assert_close(&[criterion], &[expected], 1e-10, "criterion");
        }
    }
}
