"""Losses."""

from thnn.nn._criterions._composite import *
from thnn.nn._criterions._criterion import *
from thnn.nn._criterions._embedding import *
from thnn.nn._criterions._labels import *
