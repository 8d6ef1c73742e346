import sklearn

FROM_1_10 = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)
