use tsecon_core::local::bandwidth::{Block, Method, Selection, Wall, scott_reference, select};
use tsecon_core::local::smooth::Kernel;
use tsecon_core::selection::default_block;

use crate::assert_close;
use crate::designs::{Design, Random, Shape};
use crate::smoother::{gaussian, without_block};

fn selected(design: &Design, block: usize) -> Selection {
    let data = design.observations();
    select(&gaussian(&data, 1), &Method::Blocks(Block::Given(block)), None).unwrap()
}

#[test]
fn the_choice_beats_the_grid_and_its_neighbours() {
    let shapes = [Shape::Normal, Shape::Uniform, Shape::Clustered];
    for (axes, rows, block) in
        [(1, 150, 0), (1, 150, 5), (1, 1500, 0), (2, 120, 0), (2, 1100, 4), (3, 120, 0)]
    {
        let design = Design::draw(&shapes[..axes], rows, 11);
        let (data, best) = (design.observations(), selected(&design, block));
        let (smoother, reference) = (gaussian(&data, 1), scott_reference(&data, Kernel::Gaussian));
        assert_eq!(
            smoother.criterion(without_block(block), &best.bandwidth).unwrap(),
            best.criterion
        );

        let on_grid = |step| {
            reference.iter().map(|h| h * 0.05 * 400f64.powf(f64::from(step) / 20.0)).collect()
        };
        let mut rivals: Vec<Vec<f64>> = (0..21).map(on_grid).collect();
        for axis in (0..axes).filter(|&axis| best.walls[axis].is_none()) {
            for factor in [0.95, 0.999, 1.001, 1.05] {
                rivals.push(best.bandwidth.clone());
                rivals.last_mut().unwrap()[axis] *= factor;
            }
        }
        for rival in rivals {
            let value = smoother.criterion(without_block(block), &rival).unwrap();
            assert!(
                best.criterion <= value * (1.0 + 1e-12),
                "{rival:?} beats {:?}",
                best.bandwidth
            );
        }
    }
}

#[test]
fn blocks_give_wider_bandwidths_under_autocorrelation() {
    for seed in 0..10 {
        let mut design = Design::draw(&[Shape::Time], 200, seed);
        let errors = Random::new(seed).autoregression(200, 0.9, 0.3);
        design.y = design.x[0].iter().zip(errors).map(|(x, error)| x.sin() + error).collect();
        let [one, block] = [0, 10].map(|block| selected(&design, block));
        assert!(block.bandwidth[0] > one.bandwidth[0], "seed {seed}");
    }
}

#[test]
fn the_boundary_flag_fires_on_noise_and_not_on_signal() {
    let mut noise_at_wall = 0;
    for seed in 0..20 {
        let mut design = Design::draw(&[Shape::Uniform], 200, seed);
        assert_eq!(selected(&design, 0).walls, [None]);
        design.y = Random::new(100 + seed).autoregression(200, 0.0, 1.0);
        noise_at_wall += usize::from(selected(&design, 0).walls == [Some(Wall::Upper)]);
    }
    // Cross-validation finds a spurious pattern in a minority of pure-noise samples.
    assert!(noise_at_wall > 10, "{noise_at_wall} of 20");
}

#[test]
fn units_and_origin_change_nothing() {
    for (axes, block) in [(1, 0), (1, 6), (2, 0)] {
        let mut design = Design::draw(&[Shape::Uniform, Shape::Normal][..axes], 200, 3);
        // Rounded so that the shifted values are exact.
        design
            .x
            .iter_mut()
            .flatten()
            .chain(&mut design.y)
            .for_each(|v| *v = (*v * 4096.0).round() / 4096.0);
        let mut moved = design.clone();
        moved.x[0].iter_mut().for_each(|x| *x = 1.7e9 + 3.0 * *x);
        moved.y.iter_mut().for_each(|y| *y = 1e9 - 5.0 * *y);
        let [plain, moved] = [design, moved].map(|design| selected(&design, block));
        assert_close(&[moved.bandwidth[0] / plain.bandwidth[0]], &[3.0], 1e-7, "bandwidth");
        assert_close(&[moved.criterion / plain.criterion], &[25.0], 1e-11, "criterion");
    }
}

#[test]
fn a_perfect_plane_selects_the_global_fit() {
    for axes in 1..=3 {
        let mut design = Design::draw(&[Shape::Uniform; 3][..axes], 40, 2);
        design.y = (0..40).map(|row| 1.0 + 3.0 * design.point(row).iter().sum::<f64>()).collect();
        let best = selected(&design, 0);
        assert_eq!(best.walls, vec![Some(Wall::Upper); axes]);
        assert!(best.criterion < 1e-24);
    }
}

#[test]
fn the_default_block_is_the_cube_root_rounded_up() {
    assert_eq!([1, 27, 28, 300, 1000, 1_000_000].map(default_block), [1, 3, 4, 7, 10, 100]);
}
