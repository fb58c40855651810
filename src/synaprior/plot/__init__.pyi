from .canvas import save as save
from .cascades import learning_curve as learning_curve
from .cascades import topology as topology
from .circuits import time_course as time_course
from .circuits import tuning_curves as tuning_curves
from .observers import entropy as entropy
from .observers import likelihoods as likelihoods
from .observers import neglect as neglect
