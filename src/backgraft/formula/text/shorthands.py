"""Functions that a formula's text may call, and that are read as the built-in operators that they come to."""

import math

# In the arguments a, b and c, under NumPy's and SciPy's names.
SHORTHANDS = {
    "log10": f"log(a)/{math.log(10)}",
    "log2": f"log(a)/{math.log(2)}",
    "log1p": "log(1 + a)",
    "exp2": "2**a",
    "expm1": "2*exp(a/2)*sinh(a/2)",
    "reciprocal": "1/a",
    "cube": "a**3",
    "cbrt": "sign(a)*abs(a)**(1/3)",
    "hypot": "sqrt(a**2 + b**2)",
    "arcsinh": "sign(a)*log(abs(a) + sqrt(a**2 + 1))",
    "arccosh": "log(a + sqrt(a**2 - 1))",
    "arctanh": "log((1 + a)/(1 - a))/2",
    "erfc": "1 - erf(a)",
    "expit": "logistic(a)",
    "logit": "log(a/(1 - a))",
    "logaddexp": "maximum(a, b) + log(1 + exp(-abs(a - b)))",
    "sinc": "where(a == 0, 1, sin(pi*a)/(pi*a))",
    "deg2rad": "pi*a/180",
    "rad2deg": "180*a/pi",
    "relu": "maximum(a, 0)",
    "clip": "minimum(maximum(a, b), c)",
    "heaviside": "unit_step(a) + b*(a == 0)",
    "where": "if_positive(a, b) + if_positive(1 - a, c)",
}

# Conditions are 1 or 0. A comparison's argument is the difference of its sides. No text can call these by name.
CONDITIONS = {
    ">": "unit_step(a)",
    "<": "unit_step(-a)",
    ">=": "1 - unit_step(-a)",
    "<=": "1 - unit_step(a)",
    "==": "1 - abs(sign(a))",
    "!=": "abs(sign(a))",
    "&": "a*b",
    "|": "maximum(a, b)",
    "~": "1 - a",
}
