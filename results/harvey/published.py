"""Table 5 of Chen, Xu, Zhang and Huang (submitted version): test P / R / F1, means of 5 runs."""

# The paper heads its columns Point, Area, Road, River. Only in the order below do the recalls fit
# the test set's counts and give the printed micro recalls.
COLUMNS = ("AREA", "POINT", "RIVER", "ROAD", "micro")
_PRINTED = {
    "NCRF++": "71.43/72.26/71.85 66.00/61.68/63.77 77.39/77.93/77.66 61.40/44.56/51.64 "
    "68.69/65.16/66.88",
    "NCRF++, max": "72.55/71.51/72.03 65.90/65.54/65.72 75.30/77.93/76.59 62.42/44.56/52.00 "
    "69.06/66.40/67.70",
    "NCRF++, complex": "70.47/72.08/71.26 66.07/64.16/65.10 74.67/75.17/74.92 63.50/44.56/52.37 "
    "68.34/65.92/67.11",
    "NCRF++, commonness": "71.40/72.64/72.02 68.27/65.84/67.03 77.23/77.24/77.24 "
    "66.68/45.96/54.42 70.09/67.12/68.57",
    "BERT": "71.55/73.11/72.32 62.04/72.87/67.02 76.42/82.07/79.15 62.11/55.09/58.39 "
    "66.62/71.48/68.97",
    "BERT, anti-max": "72.14/72.74/72.44 62.49/72.67/67.20 77.83/80.69/79.23 57.92/56.14/57.02 "
    "66.73/71.28/68.93",
    "BERT, anti-complex": "70.41/75.47/72.85 62.32/72.87/67.19 76.12/82.76/79.30 "
    "59.92/55.09/57.40 66.13/72.52/69.18",
    "BERT, anti-commonness": "72.98/73.87/73.42 62.53/71.98/66.92 79.20/78.62/78.91 "
    "63.55/60.00/61.72 67.66/71.80/69.67",
}
TABLE_5 = {
    system: {
        column: tuple(map(float, cell.split("/")))
        for column, cell in zip(COLUMNS, row.split(), strict=True)
    }
    for system, row in _PRINTED.items()
}
