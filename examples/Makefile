# Two small studies: `make -j2 -C examples` (GNU Make 4.3 or later). data/README.md credits the data.
KERNELTS ?= kernelts
OUT ?= out

.PHONY: all inflation investment clean

all: inflation investment

$(OUT):
	mkdir -p $@

# US inflation and unemployment, from a bandwidth to forecasts.
DATA := data/macrodata.csv
FIT = $(DATA) -y infl --time date --quiet

inflation: $(addprefix $(OUT)/, bandwidth.png curve.png effects.png forecasts.png)

$(OUT)/bandwidth.json $(OUT)/bandwidth.png &: $(DATA) | $(OUT)
	$(KERNELTS) select-bandwidth $(FIT) -x unemp -o $(OUT)/bandwidth.json --plot $(OUT)/bandwidth.png

$(OUT)/curve.csv $(OUT)/curve.png &: $(DATA) $(OUT)/bandwidth.json
	$(KERNELTS) smooth $(FIT) -x unemp --bandwidth-from $(OUT)/bandwidth.json --bands --grid 100 \
		-o $(OUT)/curve.csv --plot $(OUT)/curve.png

$(OUT)/effects.csv $(OUT)/effects.png &: $(DATA) | $(OUT)
	$(KERNELTS) krls $(FIT) -x 'unemp,lag(infl,1:2)' -o $(OUT)/effects.csv --plot $(OUT)/effects.png

$(OUT)/forecasts.csv $(OUT)/forecasts.png &: $(DATA) | $(OUT)
	$(KERNELTS) backtest $(FIT) -x 'lag(unemp,1),lag(infl,1:4)' --start 1990Q1 --refit-every 20 \
		-o $(OUT)/forecasts.csv --plot $(OUT)/forecasts.png

# Investment in Grunfeld's panel of firms, from the fits to a table and a figure for a paper.
FIRMS := data/grunfeld.csv
PANEL = $(FIRMS) -y 'log(invest)' --panel firm --time year --quiet
MODELS := $(OUT)/pooled.csv $(OUT)/within.csv $(OUT)/partial.csv

investment: $(OUT)/table.tex $(OUT)/figure.pdf

$(OUT)/pooled.csv: $(FIRMS) | $(OUT)
	$(KERNELTS) krls $(PANEL) -x 'log(value),log(capital)' -o $@

$(OUT)/within.csv: $(FIRMS) | $(OUT)
	$(KERNELTS) krls $(PANEL) -x 'log(value),log(capital)' --absorb firm,year -o $@

$(OUT)/partial.csv $(OUT)/figure.pdf &: $(FIRMS) | $(OUT)
	$(KERNELTS) partial-linear $(PANEL) -x 'log(capital)' --linear 'log(value)' --absorb firm,year \
		--bands -o $(OUT)/partial.csv --plot $(OUT)/figure.pdf --plot-terms 'log(capital)' --bins 15 \
		--title '' --xlabel 'Log capital stock' --ylabel 'Log investment'

$(OUT)/table.tex: $(MODELS)
	$(KERNELTS) table $(MODELS:=.json) --with-ols --stars --keep 'log(value),log(capital)' \
		--labels 'log(value)=Log market value,log(capital)=Log capital stock' \
		--labels 'Pooled KRLS,Two-way KRLS,Partially linear' -o $@

clean:
	rm -f $(foreach name,bandwidth curve effects forecasts pooled within partial table figure,$(OUT)/$(name).*)
