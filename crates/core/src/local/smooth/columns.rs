//! Results for each target, which tasks produce in whatever order their engine visits them.

#[derive(Default)]
pub(crate) struct Visited {
    targets: Vec<usize>,
    columns: Vec<Vec<f64>>,
}

impl Visited {
    /// Adds a block of targets, and gives the columns to which their results must be appended.
    pub fn add(&mut self, targets: &[usize], width: usize) -> &mut [Vec<f64>] {
        self.targets.extend(targets);
        self.columns.resize(width, Vec::new());
        &mut self.columns
    }

    /// The columns of all the parts, in the order of the targets.
    pub fn merge(parts: Vec<Self>, width: usize) -> Vec<Vec<f64>> {
        let length = parts.iter().map(|part| part.targets.len()).sum();
        let mut columns: Vec<Vec<f64>> = (0..width).map(|_| vec![0.0; length]).collect();
        for part in parts {
            for (column, values) in columns.iter_mut().zip(part.columns) {
                part.targets.iter().zip(values).for_each(|(&target, value)| column[target] = value);
            }
        }
        columns
    }
}
