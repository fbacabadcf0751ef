//! Seeded data, with regressors shaped to strain the fast paths.

use rand_philox::Philox;
use tsecon_core::base::data::{Columns, Observations};

pub struct Random(Philox);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Philox::from_u64_seed(seed))
    }

    pub fn uniform(&mut self) -> f64 {
        ((self.0.next_u64() >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    pub fn autoregression(&mut self, rows: usize, rho: f64, innovation_sd: f64) -> Vec<f64> {
        let mut state = 0.0;
        let next = |_| {
            state = rho * state + innovation_sd * self.normal();
            state
        };
        (0..rows).map(next).collect()
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Uniform,
    Normal,
    Skewed,
    Clustered,
    Tied,
    NearlyTied,
    Outlying,
    Time,
    Persistent,
}

impl Shape {
    pub const ALL: [Self; 9] = [
        Self::Uniform,
        Self::Normal,
        Self::Skewed,
        Self::Clustered,
        Self::Tied,
        Self::NearlyTied,
        Self::Outlying,
        Self::Time,
        Self::Persistent,
    ];

    pub fn draw(self, rows: usize, random: &mut Random) -> Vec<f64> {
        let mut walk = 0.0;
        let value = |row: usize| match self {
            Self::Uniform => 6.0 * random.uniform() - 3.0,
            Self::Normal => random.normal(),
            Self::Skewed => (2.0 * random.normal()).exp(),
            Self::Clustered => (3.0 * random.uniform()).floor().powi(3) + 0.02 * random.normal(),
            Self::Tied => (5.0 * random.uniform()).floor(),
            Self::NearlyTied => (5.0 * random.uniform()).floor() + 1e-7 * random.normal(),
            Self::Outlying if row == 7 => 1e5,
            Self::Outlying if row == 40 => -300.0,
            Self::Outlying => random.normal(),
            Self::Time => 6.0 * row as f64 / rows as f64 - 3.0,
            Self::Persistent => {
                walk += 0.2 * random.normal();
                walk
            }
        };
        (0..rows).map(value).collect()
    }
}

#[derive(Clone)]
pub struct Design {
    pub x: Vec<Vec<f64>>,
    pub y: Vec<f64>,
}

impl Design {
    /// A sum of sines with independent noise.
    pub fn draw(shapes: &[Shape], rows: usize, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let x: Vec<Vec<f64>> = shapes.iter().map(|shape| shape.draw(rows, &mut random)).collect();
        let response = |row: usize| {
            x.iter().map(|column| column[row].sin()).sum::<f64>() + 0.3 * random.normal()
        };
        Self { y: (0..rows).map(response).collect(), x }
    }

    pub fn columns(&self) -> Columns {
        Columns::new(self.x.clone()).unwrap()
    }

    pub fn observations(&self) -> Observations {
        Observations::new(self.columns(), self.y.clone()).unwrap()
    }

    pub fn point(&self, row: usize) -> Vec<f64> {
        self.x.iter().map(|column| column[row]).collect()
    }
}
