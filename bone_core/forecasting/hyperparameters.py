"""The forecaster's tuned numbers, each with its reason. One set serves all series.

Where two parts need the same idea, they share one number. The networks' sizes, and the fixed
scalings of their inputs, stand beside the networks. Those were trained on the regressions as they
are set here, so a change to the regressions calls for new weights.
"""

# What several parts assume

ERROR_MEMORY_HOURS = 6  # errors come in runs: so many hours of them count as one
BRIDGED_HOURS = 6  # the longest gap that is filled in: the coarsest step of weather models
LEVEL_HALF_LIFE_DAYS = 7  # of the mean that departures are taken from: it spans each weekday
RECENT_DAYS = 14  # a season's own habits show in this time, and most changes are undone within it
OUTLIER_THRESHOLD = 3.0  # usual errors, beyond which a reading's pull stops growing
NEGLIGIBLE_SHARE = 0.05  # a lighter hypothesis would not move the band, nor a lighter feature
UNSEEN_CHANGE = 0.25  # of the load: about the effect of a season or an event that is yet to be seen

# Weather and other features

ANOMALY_HALF_LIFE_HOURS = 24  # where the weather ends, it returns to the usual at this pace
SMOOTHING_HALF_LIVES = (1.5, 10, 60)  # hours: how air, walls and the ground follow the weather
KNOTS = (5, 3, 1)  # in the curve of each: the slower the response, the fewer bends the data tell
KNOT_REACH = 1.8  # deviations: a curve's bends are spread over the range that is often seen
WEATHER_LIMIT = 5  # deviations, beyond which no curve is extrapolated
WILD_WEATHER = 10  # daily ranges from the recent median: room for any front, none for Kelvin
STRAY_SHARE = 0.25  # of a column's values may be unlike the rest; with more, it is of another kind
COPY_CORRELATION = 0.9995  # with the load's changes: no forecast or weather comes this close
COPY_READINGS = 12  # fewer could come that close by chance

# The regressions. Variances are relative to the noise.

FIT_DAYS = 730  # two of each season are read, and the oldest day counts half
YOUNG_DAYS = 56  # until then each day adds much, and is fitted at once; later, once a week
WEIGHT_PRIOR = 0.04  # before the evidence has spoken; with more, a young series would extrapolate
CALENDAR_PRIOR = 0.27  # of an hour's weights: kinds of day differ by the hour, whatever their mean
HOURLY_SHRINKAGE = 0.5  # of the pooled weights, as the prior mean of an hour's
RECENT_DRIFT = 0.25  # of the last weeks' weights about the lasting ones, relative to their prior

# The agent that corrects the next step, and the bands

AGENT_PRIOR = 0.003  # of a weight: the network is mostly right
AGENT_DRIFT = 3e-7  # in an hour: some forty weights share one error, and need months of them
AGENT_THRESHOLD = 1.4  # deviations at which a reading counts half, much as under a Student-t
AGENT_REACH = 4  # usual errors: the largest input, and half of the largest correction
ERROR_GROWTH = 0.75  # the power of the lead: faster than a random walk, as errors come in runs
BAND_PACE = 0.02  # of the band's width, at each miss: coverage then holds over a few weeks
BAND_MARGIN = 0.075  # on the outlook's band, which alone holds 89 % of held-out series' loads
CORRECTION_HALF_LIFE_HOURS = 3  # of what the next step knows and the outlook does not
DEGRADED_RATIO = 1.6  # to a naive forecast's error: sound models of real series hardly pass it

# Screening. A hazard is the chance in an hour that a run of that kind begins.

LEAST_NOISE = 0.02  # of the load. A miss is odd at about 4.7 noises: nobody minds under 10 %.
SURPRISE_SHARE = 0.35  # of the second largest miss of the last weeks: 1.6 times that is odd
WILD_DENSITY = 1 / 24  # in logs, of a value of either sign anywhere in five powers of ten
TAIL_DEGREES = 7  # of freedom, of the Student-t by which whole days are compared
SPIKE_HAZARD = 4e-3  # so that one odd reading is far likelier a spike than anything else
CHANGE_HAZARD = 2.5e-4  # twice a year. A pattern has it once a workday, when it is judged.
FAULT_HAZARD = 2e-5  # of a flat line and of a wrong sign: each then needs some four readings
SPIKE_HOURS = 2  # that a spike lasts, on average
JUMP_HOURS = 12  # likewise, a flat line or a change that is not yet confirmed
LASTING_HOURS = 3  # a shorter excursion is a spike
ALERT_PROBABILITY = 0.8  # at which a run becomes the usual one, and raises its event
STILLNESS_PRIOR = 0.2  # the chance of the very same reading again, before any like day has told
LEAST_STILLNESS = 0.05  # and where none had that, as a coarse meter repeats itself by chance
FLAT_LINE_LASTS = 0.75  # once it is too long to bridge; the band still holds the usual load
PLAUSIBLE_FACTOR = 4  # beyond the last weeks' range: room for a first bath, not for an error code
UNIT_FACTOR = 30  # no load that was in use changes by so much
TENFOLD_TOLERANCE = 0.1  # in powers of ten: a factor this near to 10 is a shifted decimal point
SCALABLE_NOISE = 0.15  # of the load. In a noisier series a few hours cannot tell a factor.
CAP_SHARE = 0.02  # of the readings: a highest load that comes as often as this is a cap

# A new pattern of workdays

PATTERN_SPREAD = 8.0  # deviations, of a new pattern's flattening
FLATTENING_SHARE = 0.25  # of the usual shape, in the direction watched: closures lower it too
PATTERN_WORKDAYS = 100  # the memory of a day's usual flattening

# A series that is like another

LIKE_HOURS = 2  # of its own readings, that the likeness counts for: they soon know better
