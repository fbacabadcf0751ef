//! Weighted linear quantile regression, solved exactly.
//!
//! Some minimiser passes through as many rows as it has coefficients. The descent goes from one
//! such fit to the next, each time to the lowest point of an edge (Barrodale and Roberts, 1973). In
//! a large problem, the rows far from a first fit count by their side alone, which is checked
//! afterwards (Portnoy and Koenker, 1997).

use crate::inference::operator::add_multiple;
use crate::linalg::matrix::dot;

/// Up to so many rows are solved at once. Beyond, a first fit takes one row in `THINNING`.
const FEW_ROWS: usize = 400;
const THINNING: usize = 6;
/// The share of rows that count as near it, in multiples of `sqrt(coefficients / rows)`.
const NEAR: f64 = 6.0;
/// Shares of the size of their terms, below which a slope and a row's movement are rounding error.
const FLAT: f64 = 1e-13;
const STILL: f64 = 1e-11;
/// For each coefficient. The descent takes about five, and only rounding could make it go in circles.
const MOST_STEPS: usize = 200;

/// No fit should pass through more rows than it must, so the caller breaks any ties in y.
#[derive(Default)]
pub(super) struct Problem {
    /// The first is constant.
    pub terms: Vec<Vec<f64>>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

pub(super) struct Vertex {
    /// The rows that the fit passes through. `None` stands for a term that no row determines.
    pub rows: Vec<Option<usize>>,
    /// For each of them, the change of coefficients that raises the fit by 1 there and not at the others.
    edges: Vec<Vec<f64>>,
    coefficients: Vec<f64>,
}

/// A position along a line, a weight, and the row that they belong to.
pub(super) type Knot = (f64, f64, usize);

impl Problem {
    pub fn solve(&self, level: f64) -> Vertex {
        let (rows, width) = (self.y.len(), self.terms.len());
        let mut start = vec![0.0; width];
        if rows > FEW_ROWS {
            let few = Vec::from_iter((THINNING / 2..rows).step_by(THINNING));
            start = self.select(&few).solve(level).coefficients;
            let mut share = NEAR * (width as f64 / rows as f64).sqrt();
            while share < 1.0 {
                if let Some(found) = self.solve_near(level, &start, share) {
                    return found;
                }
                share *= 3.0;
            }
        }
        self.descend(level, &start, None).unwrap_or_else(|| Vertex::at(&start))
    }

    /// The fit through the vertex's rows, if these are their responses.
    pub fn through(&self, vertex: &Vertex, y: impl Fn(usize) -> f64) -> Vec<f64> {
        // From this start, rows that share a response give exactly that.
        let mut coefficients = vec![0.0; self.terms.len()];
        coefficients[0] = vertex.rows.iter().flatten().next().map_or(f64::NAN, |&row| y(row));
        for _refinement in 0..2 {
            for (row, edge) in vertex.rows.iter().zip(&vertex.edges) {
                let miss = row.map_or(0.0, |row| y(row) - self.at(row, &coefficients));
                add_multiple(&mut coefficients, miss, edge);
            }
        }
        coefficients
    }

    pub fn values(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut values = vec![coefficients[0]; self.y.len()];
        for (term, &coefficient) in self.terms.iter().zip(coefficients).skip(1) {
            add_multiple(&mut values, coefficient, term);
        }
        values
    }

    fn at(&self, row: usize, coefficients: &[f64]) -> f64 {
        self.terms.iter().zip(coefficients).map(|(term, own)| term[row] * own).sum()
    }

    fn residuals(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut residuals = self.values(coefficients);
        residuals.iter_mut().zip(&self.y).for_each(|(own, y)| *own = y - *own);
        residuals
    }

    /// Each row's part in the rate at which the loss falls as its fit rises.
    fn pulls(&self, level: f64, residuals: &[f64]) -> Vec<f64> {
        let pull = |(own, weight): (&f64, &f64)| weight * (level - f64::from(*own < 0.0));
        residuals.iter().zip(&self.weights).map(pull).collect()
    }

    fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &Vec<f64>| rows.iter().map(|&row| values[row]).collect();
        let terms = self.terms.iter().map(pick).collect();
        Self { terms, y: pick(&self.y), weights: pick(&self.weights) }
    }

    /// `None` if this share of the rows is too small to hold the fit.
    fn solve_near(&self, level: f64, start: &[f64], share: f64) -> Option<Vertex> {
        let (rows, first) = (self.y.len(), self.residuals(start));
        let mut sizes: Vec<f64> = first.iter().step_by(rows / FEW_ROWS).map(|e| e.abs()).collect();
        let place = (share * sizes.len() as f64) as usize;
        let reach = *sizes.select_nth_unstable_by(place, f64::total_cmp).1;
        let mut near: Vec<usize> = (0..rows).filter(|&row| first[row].abs() <= reach).collect();
        let (mut pulls, mut start) = (self.pulls(level, &first), start.to_vec());
        loop {
            near.iter().for_each(|&row| pulls[row] = 0.0);
            let pull: Vec<f64> = self.terms.iter().map(|term| dot(term, &pulls)).collect();
            let mut found = self.select(&near).descend(level, &start, Some(&pull))?;
            let (residuals, known) = (self.residuals(&found.coefficients), near.len());
            let has_crossed =
                |&row: &usize| pulls[row] != 0.0 && (pulls[row] < 0.0) != (residuals[row] < 0.0);
            near.extend((0..rows).filter(has_crossed));
            if near.len() == known {
                found.rows.iter_mut().flatten().for_each(|row| *row = near[*row]);
                return Some(found);
            }
            start = found.coefficients;
        }
    }

    /// `others` is the pull of rows whose side is taken as known. With it the loss may have no minimum.
    fn descend(&self, level: f64, start: &[f64], others: Option<&[f64]>) -> Option<Vertex> {
        let (width, mut vertex) = (self.terms.len(), Vertex::at(start));
        let (mut residuals, mut knots) = (self.residuals(start), Vec::<Knot>::new());
        let mass = |term: &Vec<f64>| term.iter().zip(&self.weights).map(|(x, w)| x.abs() * w).sum();
        let longest = |term: &Vec<f64>| term.iter().fold(0.0, |most, x| x.abs().max(most));
        let masses: Vec<f64> = self.terms.iter().map(mass).collect();
        let lengths: Vec<f64> = self.terms.iter().map(longest).collect();
        let size = |edge: &[f64], of: &[f64]| -> f64 {
            edge.iter().zip(of).map(|(own, size)| own.abs() * size).sum()
        };
        for step in 0..MOST_STEPS * width {
            let mut pulls = self.pulls(level, &residuals);
            vertex.rows.iter().flatten().for_each(|&row| pulls[row] = 0.0);
            let mut pull: Vec<f64> = self.terms.iter().map(|term| dot(term, &pulls)).collect();
            add_multiple(&mut pull, 1.0, others.unwrap_or_default());
            // The rate at which the loss falls along an edge, and the direction in which it does.
            let fall = |place: usize| {
                let own = dot(&pull, &vertex.edges[place]);
                let weight = vertex.rows[place].map_or(0.0, |row| self.weights[row]);
                (own.abs() - weight * if own > 0.0 { 1.0 - level } else { level }, own.signum())
            };
            let steepness = |place: usize| {
                (fall(place).0 / size(&vertex.edges[place], &masses).max(f64::MIN_POSITIVE), place)
            };
            let held = (0..width).filter(|&place| vertex.rows[place].is_some());
            // The first steps each find a row for one coefficient.
            let place = match held.map(steepness).max_by(|a, b| a.0.total_cmp(&b.0)) {
                _ if step < width => step,
                Some((steepest, place)) if steepest > FLAT => place,
                _ => break,
            };
            let ((rate, sign), edge) = (fall(place), &vertex.edges[place]);
            let (mut moves, still) = (self.values(edge), STILL * size(edge, &lengths));
            vertex.rows.iter().flatten().for_each(|&row| moves[row] = 0.0);
            let mut lowest_towards = |sign: f64| {
                knots.clear();
                for (row, (&residual, &own)) in residuals.iter().zip(&moves).enumerate() {
                    if (own.abs() > still) & ((residual < 0.0) == (sign * own < 0.0)) {
                        knots.push(((residual / own).abs(), self.weights[row] * own.abs(), row));
                    }
                }
                let is_bounded = others.is_none() || weight_of(&knots) >= rate;
                let knot = weighted_rank(&mut knots, rate).filter(|_| is_bounded)?;
                Some((sign * knot.0, knot.2))
            };
            let is_level = step < width && others.is_none();
            let found = lowest_towards(sign).or_else(|| is_level.then(|| lowest_towards(-sign))?);
            let (distance, row) = match found {
                Some(own) => own,
                None if others.is_some() => return None,
                None if is_level => continue,
                None => break,
            };
            add_multiple(&mut residuals, -distance, &moves);
            if let Some(released) = vertex.rows[place] {
                residuals[released] = -sign * distance.abs().max(f64::MIN_POSITIVE);
            }
            let terms: Vec<f64> = self.terms.iter().map(|term| term[row]).collect();
            vertex.move_to((place, distance), row, &terms);
        }
        Some(vertex)
    }
}

impl Vertex {
    fn at(start: &[f64]) -> Self {
        let unit = |place| (0..start.len()).map(|own| f64::from(own == place)).collect();
        let edges = (0..start.len()).map(unit).collect();
        Self { rows: vec![None; start.len()], edges, coefficients: start.to_vec() }
    }

    /// Along an edge, to a row with these terms.
    fn move_to(&mut self, (place, distance): (usize, f64), row: usize, terms: &[f64]) {
        add_multiple(&mut self.coefficients, distance, &self.edges[place]);
        let rise = dot(terms, &self.edges[place]);
        let edge: Vec<f64> = self.edges[place].iter().map(|own| own / rise).collect();
        for other in &mut self.edges {
            let rise = dot(terms, other);
            add_multiple(other, -rise, &edge);
        }
        (self.edges[place], self.rows[place]) = (edge, Some(row));
    }
}

pub(super) fn weight_of(knots: &[Knot]) -> f64 {
    knots.iter().map(|knot| knot.1).sum()
}

/// The lowest knot at which the weights add up to `wanted`, or else the highest of all.
pub(super) fn weighted_rank(mut knots: &mut [Knot], mut wanted: f64) -> Option<Knot> {
    let mut share = (2.0 * wanted / weight_of(knots)).clamp(0.0, 0.5);
    while !knots.is_empty() {
        let place = (share * knots.len() as f64) as usize;
        let (below, &mut knot, above) =
            knots.select_nth_unstable_by(place, |a, b| a.0.total_cmp(&b.0));
        let lower = weight_of(below);
        if lower >= wanted && !below.is_empty() {
            knots = below;
        } else if lower + knot.1 >= wanted || above.is_empty() {
            return Some(knot);
        } else {
            (knots, wanted) = (above, wanted - lower - knot.1);
        }
        share = (4.0 * share + 0.02).min(0.5);
    }
    None
}
