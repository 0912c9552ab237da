--- A game without a display or sound.
rawget(_G, "love").conf = function(settings)
  settings.modules.window, settings.modules.graphics, settings.modules.audio = false, false, false
end
