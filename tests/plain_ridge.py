"""Standardized rbf ridge and its inference, by explicit inverses and refits."""

import numpy as np


def draw(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns))
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.standard_normal(rows)


class Plain:
    def __init__(self, x, y, alpha, weights=None):
        self.x, self.y, self.alpha, self.rows = x, y, alpha, len(y)
        self.weights = np.ones(self.rows) if weights is None else weights / weights.mean()
        self.spread = np.sqrt(np.cov(x.T, aweights=self.weights, ddof=0).diagonal())
        self.spread *= np.sqrt(self.rows / (self.rows - 1))
        self.level = np.average(y, weights=self.weights)
        self.kernel = self.basis(x)
        self.dual = self.inverse(alpha) @ (y - self.level)
        self.df = np.trace(self.kernel @ self.inverse(alpha))

    def basis(self, points):
        gaps = (points[:, None] - self.x) / self.spread
        return np.exp(-(gaps**2).mean(axis=2))

    def inverse(self, alpha):
        return np.linalg.inv(self.kernel + np.diag(alpha / self.weights))

    def held_out(self, is_left_out):
        """`is_left_out(row)` marks the rows that are left out to predict that row."""
        errors = []
        for row in range(self.rows):
            kept = ~is_left_out(row)
            system = self.kernel[kept][:, kept] + np.diag(self.alpha / self.weights[kept])
            dual = np.linalg.solve(system, self.y[kept] - self.level)
            errors.append(self.y[row] - self.level - self.kernel[row, kept] @ dual)
        return np.array(errors)

    def bias_variance(self, points):
        """The gentler fit's mean squared bias, if the truth is drawn from a Gaussian process."""
        values = self.basis(points)
        own = values @ self.inverse(self.alpha / 32)
        missed = 1 - np.diag(2 * own @ values.T - own @ self.kernel @ own.T)
        return missed * (self.dual @ (self.y - self.level)) / self.rows

    def inference(self, on_basis, on_lines, se, groups=None, *, at_points=False):
        """Each row is a functional: of the kernel about each row, and of 1 and the regressors."""
        own = on_basis @ self.inverse(self.alpha)
        residual_maker = np.eye(self.rows) - self.kernel @ self.inverse(self.alpha)
        debiased = own + on_basis @ self.inverse(self.alpha / 32) @ residual_maker
        lines = np.column_stack([np.ones(self.rows), self.x])
        weighted = lines.T * self.weights
        debiased += (on_lines - debiased @ lines) @ np.linalg.solve(weighted @ lines, weighted)

        groups = groups if se == "cluster" else np.arange(self.rows)
        errors = self.held_out(lambda row: groups == groups[row])
        errors /= np.sqrt(1 + 0.8 * (1 - np.diag(residual_maker)))
        if at_points and se == "robust":
            kept, pooled = np.diag(residual_maker) ** 2, np.mean(self.weights * errors**2)
            errors = np.sqrt(kept * errors**2 + (1 - kept) * pooled / self.weights)
        own_covariance = covariance = np.outer(errors, errors) * (groups[:, None] == groups)
        if se == "classical":
            own_covariance, covariance = (
                np.diag(np.mean(self.weights * e**2) / self.weights)
                for e in (residual_maker @ (self.y - self.level), errors)
            )
        return {
            "se": np.sqrt(np.diag(own @ own_covariance @ own.T)),
            "debiased": debiased @ self.y,
            "debiased_se": np.sqrt(np.diag(debiased @ covariance @ debiased.T)),
        }
