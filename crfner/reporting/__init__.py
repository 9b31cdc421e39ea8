"""Tables, figures and the HTML page, made from the results of experiments."""
