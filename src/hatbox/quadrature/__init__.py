"""Distribution functions, quantiles and moments, by adaptive quadrature on the cells of an envelope."""
