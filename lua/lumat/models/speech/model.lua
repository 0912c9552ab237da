--- The kind "speech": a decoder that attends to an encoder's states for a window of sound.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local Decoder = require "lumat.models.decoder"
local Stack = require "lumat.models.blocks.stack"
local audio = require "lumat.audio"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local placement = require "lumat.placement"
local project = require "lumat.models.blocks.project"
local sound = require "lumat.audio.sound"
local timestamps = require "lumat.models.speech.timestamps"
local transcription = require "lumat.models.speech.transcription"
local whisper_settings = require "lumat.models.speech.settings"

local SpeechModel = nn.class("SpeechModel", Decoder)
SpeechModel.kind = "speech"
SpeechModel.INPUTS = Block.joined(Decoder.INPUTS, { memory = { check.TABLE } })
SpeechModel.DESCRIPTION = Block.joined(Decoder.DESCRIPTION, {
  bins = { check.SIZE, required = true },
  convolution = Block.REQUIRED_PART,
  downsampling = Block.REQUIRED_PART,
  encoder_positions = Block.REQUIRED_PART,
  encoder = Block.REQUIRED_PART,
})

---@param folder lumat.ModelFolder
---@param description table
function SpeechModel:init(folder, description)
  whisper_settings.check_features(folder)
  Decoder.init(self, description)
  self.window = self:part("encoder_positions").count * timestamps.STEP
  self.tokens = whisper_settings.tokens(folder, self:vocabulary().count)
  self.decoding = whisper_settings.decoding(folder, self.tokens)
end

--- The dtype and the device in which the model computes.
---@return lumat.Placement
function SpeechModel:placement()
  return placement(members.entries(self:part("encoder_positions"))[1].matrix)
end

--- The input of the encoder's first layer.
---@param self nn.Class
---@param features lumat.Matrix
---@param batch lumat.Batch
---@return lumat.Matrix
local function embedded(self, features, batch)
  local x = project.activated(features, self:part("convolution"), lumat.gelu)
  x = project.activated(x, self:part("downsampling"), lumat.gelu)
  return self:apply("embedding_dropout", x + self:part("encoder_positions")(batch:positions()))
end

--- The features of the samples, with silence after them up to that length.
---@param samples lumat.Matrix
---@param length integer
---@return lumat.Matrix
function SpeechModel:features(samples, length)
  local padding = lumat.zeros(1, length - samples:ncol(), self:placement())
  local padded = lumat.concat_cols { samples:to(self:placement()), padding }
  return audio.log_mel(padded, { bins = self.bins })
end

--- As encode.
---@param features lumat.Matrix of a whole window
---@return lumat.LayerMemory[] memory
function SpeechModel:encode_features(features)
  local batch = Batch.of_length(self.window / timestamps.STEP)
  local states = self:part("encoder")(lumat.scope(embedded, self, features, batch), batch)
  return Stack.memory_of(self, states)
end

--- What the decoder attends to: each of its layers' keys and values for a window of sound.
---@param samples lumat.Matrix one row at 16 kHz, which is padded to `model.window` samples
---@return lumat.LayerMemory[] memory
function SpeechModel:encode(samples, ...)
  local call = self.class_name .. ":encode"
  check.no_more(call, sound.check_16_khz(call, samples, ...))
  sound.check_scale(call, samples)
  if samples:ncol() > self.window then
    local format = "there are %d samples, but the model takes %d at a time"
    check.fail(call, format, samples:ncol(), self.window)
  end
  return self:encode_features(lumat.scope(self.features, self, samples, self.window))
end

SpeechModel:define_for_text("detect_language", transcription.detect_language)
SpeechModel:define_for_text("stream", transcription.stream)
SpeechModel:define_for_text("transcribe", transcription.transcribe)

return SpeechModel
