"""A figure that a notebook or a script can show, although pyplot knows nothing of it."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()

    def show(self, warn: bool = True) -> None:
        """Opens it in a window of pyplot's."""
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()
