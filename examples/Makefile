# A small study of US inflation and unemployment: `make -j2 -C examples` (GNU Make 4.3 or later).
KERNELTS ?= kernelts
OUT ?= out
DATA := data/macrodata.csv
FIT = $(DATA) -y infl --time date --quiet

.PHONY: all clean

all: $(addprefix $(OUT)/, bandwidth.png curve.png effects.png forecasts.png)

$(OUT):
	mkdir -p $@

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

clean:
	rm -f $(foreach name,bandwidth curve effects forecasts,$(OUT)/$(name).*)
