"""Clusterers for scikit-learn."""

from rbsrisea.cluster.ant_colony import AntColonyClustering
from rbsrisea.cluster.chi_square import ChiSquareKMeans
from rbsrisea.cluster.density_peaks import DensityPeaks

__all__ = ["AntColonyClustering", "ChiSquareKMeans", "DensityPeaks"]
