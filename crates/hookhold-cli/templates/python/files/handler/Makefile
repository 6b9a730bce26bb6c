# `sam build` runs this. It asks for Lambda's wheels, so any Python with pip can build.
build-CreditsFunction:
	python3 -m pip install --quiet --requirement requirements.txt --target "$(ARTIFACTS_DIR)" \
		--python-version 3.13 --platform manylinux2014_x86_64 --only-binary :all:
	cp *.py "$(ARTIFACTS_DIR)"
