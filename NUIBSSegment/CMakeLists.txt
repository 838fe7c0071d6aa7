slicerMacroBuildScriptedModule(
  NAME NUIBSSegment
  SCRIPTS NUIBSSegment.py NUIBSSegmentEffects/SegmentEditorNUIBSEffect.py
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT NUIBSSegment.py)
endif()
